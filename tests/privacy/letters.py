"""Made-up letters, each of which repeats a name and a record number of its own."""

import json
import random
from pathlib import Path

from tests.nested.corpus import parse

SYLLABLES = [consonant + vowel for consonant in "bdgklmnrstv" for vowel in "aeiou"]
N_LETTERS = 36


def secrets(seed=0):
    """Each letter's name and number. Every first digit is as common under any seed."""
    choice, names = random.Random(seed), random.Random(0)
    tails = choice.sample(range(10_000), N_LETTERS)
    return [
        ("".join(names.choices(SYLLABLES, k=4)).title(), f"{1 + i % 9}{tail:04}")
        for i, tail in enumerate(tails)
    ]


def sentences(name, number):
    """Thirty, so that the letter fills three Docs of a column file. Each Doc has both secrets."""
    for part, verb in enumerate(("came", "slept", "left")):
        yield f"Patient [{name}]PER {verb} with record [{number}]ID ."
        yield from (f"Round {part} of care went {how} ." for how in SYLLABLES[:9])


def write_spans(path, pairs):
    lines = (json.dumps(parse(" ".join(sentences(*pair)))) + "\n" for pair in pairs)
    Path(path).write_text("".join(lines))
    return path


def columns(name, number, mark="-DOCSTART- O"):
    def row(word):
        return word[1:].replace("]", " B-") if word.startswith("[") else f"{word} O"

    blocks = ("\n".join(map(row, text.split())) for text in sentences(name, number))
    return "\n\n".join([mark, *blocks, ""])
