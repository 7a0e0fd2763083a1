import json
import random

import pytest
import spacy

from spacy_nerstack.tasks.train.run import train_into
from tests.nested.corpus import made_up_text


@pytest.fixture(scope="session")
def nested_run(tmp_path_factory):
    """The folder of a run of `train` with default settings, and what it printed."""
    folder, printed = tmp_path_factory.mktemp("nested"), []
    for split, count in (("train", 60), ("test", 15)):
        choice = random.Random(split)
        lines = (json.dumps(made_up_text(choice)) + "\n" for _ in range(count))
        (folder / f"{split}.jsonl").write_text("".join(lines))
    train_into(folder / "run", folder / "train.jsonl", lang="en", show=printed.append)
    return folder, "\n".join(printed)


@pytest.fixture(scope="session")
def model(nested_run):
    return nested_run[0] / "run" / "model-best"


@pytest.fixture(scope="session")
def nlp(model):
    return spacy.load(model)
