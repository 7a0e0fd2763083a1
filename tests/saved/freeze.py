"""Save a pipeline of each kind in today's format, with its answers, for later versions to load.

    python -m tests.saved.freeze

Run it once for each format version. It refuses to replace a folder that is there.
"""

import json
import random
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import spacy

from spacy_nerstack import distill, read_gold, train
from spacy_nerstack.storage.container import FORMAT_VERSION
from tests.conftest import ROOT
from tests.encoder.tiny import write_tiny_bert
from tests.nested.corpus import made_up_text, parse
from tests.saved.answers import answers

# Steps so large that the dev set asks for a factor under 1.
TOO_SURE = {"components.nerstack_joint.learner.rate": 0.5}


def made_up_form(choice):
    """Lines with numbers and common words as entities, which call for the wide features."""
    number, day = choice.randrange(10**6), choice.randint(1, 28)
    illness = choice.choice(["dry cough", "sore throat", "high fever", "broken left arm"])
    lines = f"Record:[{number}]ID", f"Seen on [{day}/03/2020]DATE.", f"Has a [{illness}]SIGN today."
    return parse("\n".join(choice.sample(lines, 3)))


def write_records(name, make):
    """Returns texts that are not among them."""
    choice = random.Random(0)
    Path(name).write_text("".join(json.dumps(make(choice)) + "\n" for _ in range(60)))
    return [make(choice)["text"] for _ in range(8)]


def train_each_kind():
    """Yields each kind's name, and texts to tag, once its pipeline is in that folder."""
    docs = read_gold("sample/test.conll", spacy.blank("en"))
    news = [sentence.text for doc in docs[:2] for sentence in doc.sents]
    nested = write_records("nested.jsonl", made_up_text)
    forms = write_records("forms.jsonl", made_up_form)
    sample = {"files": "sample/train.conll", "dev": "sample/dev.conll"}
    Path("tiny-bert").mkdir()
    write_tiny_bert(Path("tiny-bert"))
    # With too few dev entities the weights are the usual ones, so even this encoder counts.
    Path("few.jsonl").write_text(json.dumps(made_up_text(random.Random(1))) + "\n")
    Path("few.conll").write_text("\n\n".join(Path(sample["dev"]).read_text().split("\n\n")[:5]))
    overrides = {"paths.encoder": "tiny-bert", "components.nerstack_joint.encoder.width": 16}
    encoder = {"model": ROOT / "configs" / "encoder.cfg", "overrides": overrides}
    for kind, settings, texts in (
        *((model, {**sample, "model": model}, news) for model in ("joint", "stack", "hmm")),
        ("softened", {**sample, "model": "ner", "overrides": TOO_SURE}, news),
        ("forms", {"files": "forms.jsonl", "tokenizer": "fine"}, forms),
        ("forms-stack", {"files": "forms.jsonl", "tokenizer": "fine", "model": "stack"}, forms),
        ("nested", {"files": "nested.jsonl"}, nested),
        ("encoder", {**sample, "dev": "few.conll", **encoder}, news),
        ("nested-encoder", {"files": "nested.jsonl", "dev": "few.jsonl", **encoder}, nested),
    ):
        train(output=kind, lang="xx", **settings)
        yield kind, texts
    Path("raw.txt").write_text("".join(f"{doc.text}\n" for doc in docs[2:]))
    distill("joint/model-best", "raw.txt", "student", gold=sample["files"])
    yield "student", news


def freeze(folder):
    folder.mkdir()
    with TemporaryDirectory() as scratch, chdir(scratch):
        shutil.copytree(ROOT / "sample", "sample")
        for kind, texts in train_each_kind():
            saved = shutil.copytree(Path(kind, "model-best"), folder / kind)
            config = saved / "config.cfg"
            config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))
            nlp = spacy.load(saved)
            rows = ",\n".join(json.dumps([text, *answers(nlp(text))]) for text in texts)
            (saved / "answers.json").write_text(f"[\n{rows}\n]\n")


if __name__ == "__main__":
    freeze(Path(__file__).parent.resolve() / f"format-{FORMAT_VERSION}")
