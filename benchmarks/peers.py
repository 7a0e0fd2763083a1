"""CRFsuite and NLTK's TnT, as their users run them. Nothing here imports spaCy.

    python -m benchmarks.peers KIND SENTENCES.json MODEL_DIR ""
    python -m benchmarks.peers KIND SPANS.jsonl MODEL_DIR TOKEN_PATTERN

A sentence is [words, POS tags, IOB2 tags]. Of raw text with spans, each line is a sentence.
"""

import json
import pickle
import re
import sys
from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=2**16)
def shape(word):
    classes = "".join(
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word
    )
    return re.sub(r"(.)\1+", r"\1", classes)


def crf_features(words):
    lower, shapes = [word.lower() for word in words], list(map(shape, words))
    rows = []
    for i, word in enumerate(words):
        row = ["bias", "w=" + word, "l=" + lower[i], "s=" + shapes[i]]
        for size in (1, 2, 3, 4):
            row += [f"p{size}={lower[i][:size]}", f"x{size}={lower[i][-size:]}"]
        for offset in (-2, -1, 1, 2):
            if not 0 <= i + offset < len(words):
                row.append(f"{offset}edge")
                continue
            row += [f"{offset}l={lower[i + offset]}", f"{offset}s={shapes[i + offset]}"]
            if abs(offset) == 1:
                row.append(f"{offset}x3={lower[i + offset][-3:]}")
        rows.append(row)
    return rows


def train(kind, sentences, folder):
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "tnt":
        from nltk.tag.tnt import TnT

        tagger = TnT(C=True)
        tagger.train([list(zip(words, tags, strict=True)) for words, _, tags in sentences])
        (folder / "tnt.pickle").write_bytes(pickle.dumps(tagger))
        return
    import pycrfsuite

    for name, column in {"entities": 2, **({"pos": 1} if kind == "crfsuite+pos" else {})}.items():
        settings = {"c1": 0.1, "c2": 0.1, "max_iterations": 100}
        trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
        trainer.set("feature.possible_transitions", True)
        for sentence in sentences:
            trainer.append(crf_features(sentence[0]), sentence[column])
        trainer.train(str(folder / f"{name}.crfsuite"))


def load(folder):
    """A function from lists of words to each one's IOB2 tags and, if there is a model, POS."""
    if (folder / "tnt.pickle").exists():
        tnt = pickle.loads((folder / "tnt.pickle").read_bytes())
        return lambda sentences: ([[tag for _, tag in tnt.tag(words)]] for words in sentences)
    import pycrfsuite

    taggers = []
    for path in sorted(folder.glob("*.crfsuite")):
        taggers.append(pycrfsuite.Tagger())
        taggers[-1].open(str(path))

    def tag(words):
        features = pycrfsuite.ItemSequence(crf_features(words))
        return [tagger.tag(features) for tagger in taggers]

    return lambda sentences: map(tag, sentences)


def read_records(path):
    return [(r["text"], r["label"]) for r in map(json.loads, path.read_bytes().splitlines())]


def lines_of(text):
    """Each line that is not empty, after its offset."""
    return [(line.start(), line[0]) for line in re.finditer(".+", text)]


def token_lines(text, pattern):
    """For each line that has tokens, each of them after its offset."""
    for start, line in lines_of(text):
        if tokens := [(start + match.start(), match[0]) for match in re.finditer(pattern, line)]:
            yield tokens


def tagged_lines(text, spans, pattern):
    """A token takes the tag of the first of its characters that is in a span."""
    owners = [None] * len(text)
    for span in spans:
        owners[span[0] : span[1]] = [span] * (span[1] - span[0])
    for tokens in token_lines(text, pattern):
        tags, previous = [], None
        for start, word in tokens:
            span = next(filter(None, owners[start : start + len(word)]), None)
            tags.append(f"{'I' if span is previous else 'B'}-{span[2]}" if span else "O")
            previous = span
        yield [word for _, word in tokens], [], tags


def spans_of(tokens, tags):
    """The (start, end, label) of each entity in a sentence's IOB2 tags."""
    spans, previous = [], "O"
    for (start, word), tag in zip(tokens, tags, strict=True):
        if tag[0] == "I" and tag[2:] == previous[2:]:
            spans[-1] = spans[-1][0], start + len(word), tag[2:]
        elif tag != "O":
            spans.append((start, start + len(word), tag[2:]))
        previous = tag
    return spans


if __name__ == "__main__":
    kind, source, folder, pattern = sys.argv[1:]
    if pattern:
        records = read_records(Path(source))
        sentences = [line for record in records for line in tagged_lines(*record, pattern)]
    else:
        sentences = json.loads(Path(source).read_text())
    train(kind, sentences, Path(folder))
