"""CRFsuite and NLTK's TnT, as their users run them. Nothing here imports spaCy.

    python -m benchmarks.peers KIND SENTENCES.json MODEL_DIR

A sentence is [words, POS tags, IOB2 tags].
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
    """A function from a sentence's words to its IOB2 tags and, if there is a model, its POS."""
    if (folder / "tnt.pickle").exists():
        tnt = pickle.loads((folder / "tnt.pickle").read_bytes())
        return lambda words: [[tag for _, tag in tnt.tag(words)]]
    import pycrfsuite

    taggers = []
    for path in sorted(folder.glob("*.crfsuite")):
        taggers.append(pycrfsuite.Tagger())
        taggers[-1].open(str(path))

    def tag(words):
        features = pycrfsuite.ItemSequence(crf_features(words))
        return [tagger.tag(features) for tagger in taggers]

    return tag


if __name__ == "__main__":
    train(sys.argv[1], json.loads(Path(sys.argv[2]).read_text()), Path(sys.argv[3]))
