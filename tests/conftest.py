import functools
import os
from dataclasses import replace
from pathlib import Path

import pytest
import spacy
from spacy.cli.train import train

from spacy_nerstack.doc_io.gold import from_doc, to_doc
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks.train import holdout

ROOT = Path(__file__).parent.parent
SPLITS = {split: ROOT / "sample" / f"{split}.conll" for split in ("train", "dev", "test")}
UNCALIBRATED = {"held_out": lambda nlp: []}  # For `initialize`: no dev set, and no folds.


@pytest.fixture(scope="session")
def sample():
    """The sample corpus as gold Docs, by split."""
    nlp = spacy.blank("en")
    return {split: read_gold([path], nlp) for split, path in SPLITS.items()}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives the path of what `spacy train` made from the sample with a shipped config."""

    @functools.cache
    def train_once(config):
        output = tmp_path_factory.mktemp(config)
        paths = {f"paths.{split}": str(SPLITS[split]) for split in ("train", "dev")}
        train(ROOT / "configs" / f"{config}.cfg", output, overrides={"nlp.lang": "en", **paths})
        return output / "model-best"

    return train_once


@pytest.fixture(scope="session")
def official():
    """Loads one of spaCy's own pipelines by name, or skips the test."""

    def load(name, **settings):
        if not os.environ.get("NERSTACK_PIPELINES"):
            pytest.skip("NERSTACK_PIPELINES is not set")
        path = next(Path(os.environ["NERSTACK_PIPELINES"], name).glob(f"{name}-*"))
        return spacy.load(path, **settings)

    return load


def gold_spans(doc):
    return from_doc(doc).all_spans


def hold_out(documents, share, seed):
    """`holdout.hold_out` on Docs, which come in a list for each document."""
    texts = [
        replace(from_doc(doc), continues=i > 0) for docs in documents for i, doc in enumerate(docs)
    ]
    *sides, how = holdout.hold_out(texts, share, seed)
    return *([to_doc(text, documents[0][0].vocab) for text in side] for side in sides), how
