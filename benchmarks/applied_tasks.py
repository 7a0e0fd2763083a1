"""The applied tasks as train, dev and test JSONL files of raw text with character spans."""

import json
import random
from pathlib import Path
from typing import NamedTuple

from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.corpus.datasets.unpack import SPLITS
from spacy_nerstack.pipeline.reader import read_gold, tokenizer_only

AT_SPACES, AT_MARKS, CHARACTERS = r"\S+", r"\w+|\S", r"\S"


class Task(NamedTuple):
    title: str
    lang: str
    crfsuite_tokens: str  # The pattern that suits CRFsuite. Every system's speed counts these.


TASKS = {
    "meddocan": Task("MEDDOCAN", "es", AT_MARKS),
    "references": Task("References", "en", AT_SPACES),
    "snips": Task("SNIPS", "en", AT_MARKS),
    "cluener": Task("CLUENER", "zh", CHARACTERS),
    "spanish-spans": Task("Spanish as a span export", "es", AT_SPACES),
    "quoted": Task("Made-up words in quotation marks", "xx", AT_MARKS),
}


def write_task(name, folder, mirror):
    folder.mkdir(parents=True, exist_ok=True)
    if name != "quoted":
        fetch_corpus("conll2002-es" if name == "spanish-spans" else name, folder / "source", mirror)
    for split in SPLITS:
        source = folder / "source" / split
        if name == "quoted":
            records = quoted_words(split)
        elif name == "spanish-spans":
            records = span_export(source)
        else:
            records = published_spans(source)
        lines = (json.dumps({"text": text, "label": spans}) + "\n" for text, spans in records)
        (folder / f"{split}.jsonl").write_text("".join(lines))


def published_spans(folder):
    """Not by the package's readers, so that none of their repairs can change the gold."""
    for path in sorted(folder.glob("*.ann")):
        lines = path.read_text(encoding="utf-8").splitlines()
        fields = [line.split("\t")[1].split() for line in lines if line.startswith("T")]
        text = path.with_suffix(".txt").read_bytes().decode()
        yield text, sorted((int(start), int(end), label) for label, start, end in fields)
    for path in sorted(folder.glob("*.jsonl")):
        for record in map(json.loads, Path(path).read_bytes().splitlines()):
            yield record["text"], record["label"]


def span_export(folder):
    """Each Doc of ten sentences, with its tokens joined by spaces."""
    for doc in read_gold(folder, tokenizer_only("xx"), notify=lambda message: None):
        yield doc.text.rstrip(), [(ent.start_char, ent.end_char, ent.label_) for ent in doc.ents]


def quoted_words(split):
    """Runs of 6 to 120 words, which only the quotation marks tell from the words around them."""
    choice = random.Random(split)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]

    def words(least, most):
        count = choice.randint(least, most)
        return " ".join(
            "".join(choice.choices(syllables, k=choice.randint(1, 3))) for _ in range(count)
        )

    for _ in range(400 if split == "train" else 100):
        before, inside, after = words(3, 60), words(6, 120), words(3, 60)
        start = len(before) + 2
        yield f'{before} "{inside}" {after}.', [(start, start + len(inside), "QUOTE")]
