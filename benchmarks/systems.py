"""Training and measuring any system on any data, each in a process of its own."""

from dataclasses import dataclass
from pathlib import Path

import spacy
from spacy.cli.init_config import init_config

from benchmarks.fitting import CONFIGS
from benchmarks.measure import FORMS
from benchmarks.process import medians, read_json, run_python, write_json
from spacy_nerstack.corpus.datasets.catalogue import CORPORA
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import save_docs
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks.corpora import prepare_corpus

TITLES = {
    "spacy": "spaCy `ner`",
    "spacy+pos": "spaCy `tagger`, `ner`",
    "crfsuite": "CRFsuite",
    "crfsuite+pos": "CRFsuite, two models",
    "tnt": "NLTK TnT",
}


def title(system):
    return TITLES.get(system, f"`{system}.cfg`")


def spacy_ner_config(lang, with_tagger=False, with_vectors=False):
    pipeline = ["tagger", "ner"] if with_tagger else ["ner"]
    config = init_config(lang=lang, pipeline=pipeline, optimize="efficiency")
    config["components"]["tok2vec"]["model"]["embed"]["include_static_vectors"] = with_vectors
    config["nlp"]["batch_size"] = 64  # Faster on a CPU than the default of 1000.
    return config


@dataclass(frozen=True)
class Data:
    folder: Path  # Holds train.spacy, dev.spacy and test.spacy, and the models trained on them.
    lang: str
    vectors: str | None = None

    @classmethod
    def public(cls, name, work, mirror, suffix="", vectors=None, **options):
        prepare_corpus(name, work / (name + suffix), mirror, ReadOptions(**options))
        return cls(work / (name + suffix), CORPORA[name].lang, vectors)

    def docs(self, split, nlp=None):
        return read_gold([self.folder / f"{split}.spacy"], nlp or spacy.blank(self.lang))

    def derived(self, suffix, **changes):
        """A copy in which the Docs of some splits are passed through a function."""
        folder = self.folder.with_name(self.folder.name + suffix)
        folder.mkdir(exist_ok=True)
        for split in ("train", "dev", "test"):
            save_docs(changes.get(split, list)(self.docs(split)), folder / f"{split}.spacy")
        return Data(folder, self.lang, self.vectors)


@dataclass(frozen=True)
class Run:
    data: Data
    system: str
    seed: int = 0
    overrides: tuple[str, ...] = ()
    variant: str = ""

    @property
    def folder(self):
        return self.data.folder / f"{self.system}{self.variant}-{self.seed}"

    @property
    def model(self):
        return self.folder / ("model" if self.is_outside_spacy else "model-best")

    @property
    def is_outside_spacy(self):
        return self.system.startswith(("crfsuite", "tnt"))

    def train(self, *, reuse=False):
        record = self.folder / "training.json"
        if not (reuse and record.exists()):
            self.folder.mkdir(exist_ok=True)
            # Through a small process, since a child's peak memory starts at its parent's size.
            run_python("-m", "benchmarks.process", record, *self.command())
            print(f"Trained {self.folder} in {read_json(record)['seconds']:.1f} s", flush=True)
        return self

    def command(self):
        return self._peer_command() if self.is_outside_spacy else self._spacy_command()

    def _peer_command(self):
        sentences = [
            [
                [token.text for token in sentence],
                [token.tag_ for token in sentence],
                [f"{t.ent_iob_}-{t.ent_type_}" if t.ent_type else "O" for t in sentence],
            ]
            for doc in self.data.docs("train")
            for sentence in doc.sents
        ]
        write_json(self.folder / "sentences.json", sentences)
        return "-m", "benchmarks.peers", self.system, self.folder / "sentences.json", self.model

    def _spacy_command(self):
        data, config = self.data, CONFIGS / f"{self.system}.cfg"
        if self.system.startswith("spacy"):
            settings = spacy_ner_config(data.lang, self.system == "spacy+pos", bool(data.vectors))
            settings.to_disk(config := self.folder / "config.cfg")
        return (
            *("-m", "spacy", "train", config, "--output", self.folder, "--nlp.lang", data.lang),
            *(
                "--paths.train",
                data.folder / "train.spacy",
                "--paths.dev",
                data.folder / "dev.spacy",
            ),
            *(("--paths.vectors", data.vectors) if data.vectors else ()),
            *("--training.seed", self.seed, *self.overrides),
        )

    def measure(self, *, repeats=1, raw=False):
        """The training record and the model's figures: medians over so many fresh processes."""
        output, result = self.folder / "measured.json", read_json(self.folder / "training.json")
        for form in FORMS if raw else FORMS[:1]:
            test = self.data.folder / "test.spacy"
            command = "-m", "benchmarks.measure", self.model, test, output, "--given-as", form
            result |= medians(command, output, repeats)
        return result
