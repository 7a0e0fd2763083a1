"""Made-up text with entities three deep, and with two labels on the same words."""

import re

TEXT = "They met the mayor of the county of Bavo today. Then Kulo United won."
SPANS = {
    ("the mayor of the county of Bavo", "PER"),
    ("the county of Bavo", "LOC"),
    ("Bavo", "CITY"),
    ("Kulo United", "ORG"),
    ("Kulo United", "TEAM"),
    ("Kulo", "CITY"),
}
_SENTENCES = (
    "They met [the mayor of [the county of [*]CITY]LOC]PER today.",
    "We saw [the county of [*]CITY]LOC at last.",
    "Then [[[*]CITY United]TEAM]ORG won.",
    "She lives in [*]CITY now.",
    "It was [the old mayor]PER who spoke.",
    "Nothing of the kind was said.",
)


def parse(marked):
    """A record of text and spans, from text with brackets."""
    text, spans, opened = "", [], []
    for piece in re.split(r"(\[|\][A-Z]+)", marked):
        if piece == "[":
            opened.append(len(text))
        elif piece.startswith("]"):
            spans.append([opened.pop(), len(text), piece[1:]])
        else:
            text += piece
    return {"text": text, "label": spans}


def made_up_text(choice):
    def name(_):
        return "".join(choice.choice("bdklmv") + choice.choice("aeiou") for _ in range(2)).title()

    return parse(re.sub(r"\*", name, " ".join(choice.choices(_SENTENCES, k=5))))


def found(spans):
    return {(span.text, span.label_) for span in spans}
