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

import numpy as np
import spacy
from spacy.util import load_config
from spacy.vectors import Vectors

from spacy_nerstack import distill, read_gold, train
from spacy_nerstack.storage.container import FORMAT_VERSION
from tests.conftest import ROOT
from tests.encoder.tiny import write_tiny_bert
from tests.nested.corpus import made_up_text, parse
from tests.saved.answers import answers

# Steps so large that the dev set asks for a factor under 1.
TOO_SURE = {"components.nerstack_joint.learner.rate": 0.5}
SHAPE_TAGGER = {"source": "lexical/model-best", "component": "nerstack_joint"}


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


def write_resources(words):
    """Vectors of both kinds, a word list, an analyser's output, and a corpus of many POS tags."""
    table = np.random.default_rng(0).normal(size=(len(words), 8)).astype("f")
    static, floret = spacy.blank("xx"), spacy.blank("xx")
    static.vocab.vectors = Vectors(strings=static.vocab.strings, data=table, keys=words)
    floret.vocab.vectors = Vectors(data=table[:100], mode="floret", minn=3, maxn=4, hash_count=2)
    static.to_disk("static-vectors")
    floret.to_disk("floret-vectors")
    Path("places.txt").write_text("Lisbon\nNew York\nPortugal\n")
    Path("analyses.tsv").write_text("fire\tNOUN\tVERB\nthe\tDET\n")
    rows = (line.split("\t") for line in Path("sample/dev.conll").read_text().splitlines())
    lines = (f"{row[0]}\t{row[1]}{row[0][-1]}\t{row[2]}" if row[1:] else "" for row in rows)
    Path("many-tags.conll").write_text("\n".join(lines))


def with_rulers():
    """Settings for pipelines that source a ruler, whose patterns read a lexical attribute."""
    rulers = spacy.blank("xx")
    words = ("lisbon", "portugal", "london", "york", "spain", "leeds")
    patterns = [{"label": "PLACE", "pattern": [{"LOWER": word}]} for word in words]
    for name in ("span_ruler", "entity_ruler"):
        rulers.add_pipe(name).add_patterns(patterns)
    rulers.to_disk("rulers")
    ruler, member = ({"source": "rulers", "component": name} for name in rulers.pipe_names)
    upstream = with_component("ner", "ruler", ruler)
    upstream["training"]["annotating_components"] = ["ruler"]
    upstream["components"]["nerstack_joint"]["model"]["entity_features"]["upstream"] = [
        "spans:ruler"
    ]
    upstream.to_disk("upstream.cfg", interpolate=False)
    for kind, source in (("fixed-ruler", member), ("fixed-members", SHAPE_TAGGER)):
        config = with_component("stack", "member", source)
        config["nlp"]["disabled"] = ["member"]
        config["components"]["nerstack_stacker"]["fixed_members"] = ["member"]
        config.to_disk(f"{kind}.cfg", interpolate=False)
    return {kind: {"model": f"{kind}.cfg"} for kind in ("upstream", "fixed-ruler", "fixed-members")}


def with_component(model, name, source):
    """A shipped config with a sourced and frozen component in front."""
    config = load_config(ROOT / "configs" / f"{model}.cfg")
    config["nlp"]["pipeline"].insert(0, name)
    config["components"][name] = source
    config["training"]["frozen_components"] = [name]
    return config


def train_variants(sample, words):
    """Yields the name of each kind that differs from a shipped config in a setting or resource."""
    write_resources(words)
    joint, lists = "components.nerstack_joint.model", {"paths.word_lists": ["places.txt"]}
    lexical = {f"{joint}.entity_features.upstream": ["SHAPE", "NORM"]}
    for kind, settings in {
        "vectors": {"model": "ner", "vectors": "static-vectors"},
        "floret": {"model": "ner", "vectors": "floret-vectors"},
        "word-lists": {"overrides": {**lists, "paths.pos_lexicon": "analyses.tsv"}},
        "lexical": {"model": "ner", "overrides": lexical},
        "cascade": {"overrides": {f"{joint}.coupling": "cascade"}},
        "many-tags": {"files": "many-tags.conll", "dev": "sample/test.conll"},
        "paper-joint": {"model": "paper_joint"},
        "paper-stack": {"model": "paper_stack"},
        "stack-word-lists": {"model": "stack", "overrides": lists},
        **with_rulers(),
    }.items():
        train(output=kind, lang="xx", **{**sample, **settings})
        yield kind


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
        ("embeddings", {**sample, "embeddings": "tiny-bert"}, news),
        ("fine-ids", {"files": "forms.jsonl", "tokenizer": "fine-ids"}, forms),
        ("nested", {"files": "nested.jsonl"}, nested),
        ("encoder", {**sample, "dev": "few.conll", **encoder}, news),
        ("nested-encoder", {"files": "nested.jsonl", "dev": "few.jsonl", **encoder}, nested),
    ):
        train(output=kind, lang="xx", **settings)
        yield kind, texts
    Path("raw.txt").write_text("".join(f"{doc.text}\n" for doc in docs[2:]))
    distill("joint/model-best", "raw.txt", "student", gold=sample["files"])
    yield "student", news
    words = sorted({token.text for doc in docs for token in doc})
    for kind in train_variants(sample, words):
        yield kind, news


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
