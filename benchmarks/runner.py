"""The one runner: it trains and measures any system on any data, each in a process of its own."""

import hashlib
import shutil
import statistics
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import spacy
from spacy.cli.init_config import init_config

from benchmarks.fitting import CONFIGS
from benchmarks.process import read_json, run_python, write_json
from spacy_nerstack.corpus.datasets.catalogue import CORPORA
from spacy_nerstack.corpus.datasets.unpack import SPLITS
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks.corpora import convert_splits, prepare_corpus

ENCODER = "FacebookAI/xlm-roberta-base"
PEERS = {
    "spacy": "spaCy `ner`",
    "spacy+pos": "spaCy `tagger`, `ner`",
    "spancat": "spaCy `spancat`",
    "crfsuite": "CRFsuite",
    "crfsuite+pos": "CRFsuite, two models",
    "tnt": "NLTK TnT",
    "fine-tuned": "fine-tuned mBERT",
}
_PACKAGES = {"spacy": "spacy", "spancat": "spacy", "crfsuite": "python-crfsuite", "tnt": "nltk"}


def title(system):
    return PEERS.get(system, f"`{system}.cfg`")


@dataclass(frozen=True)
class Data:
    """A folder with a file for each split: .spacy, or .jsonl if there is a `pattern`."""

    folder: Path
    lang: str
    vectors: str | None = None
    pattern: str = ""  # The tokens of raw text that suit CRFsuite. Every speed counts these.

    @classmethod
    def public(cls, name, work, mirror, suffix="", vectors=None, **options):
        prepare_corpus(name, work / (name + suffix), mirror, ReadOptions(**options))
        return cls(work / (name + suffix), CORPORA[name].lang, vectors)

    def file(self, split):
        return self.folder / f"{split}.{'jsonl' if self.pattern else 'spacy'}"

    def docs(self, split, nlp=None):
        return read_gold(self.file(split), nlp or spacy.blank(self.lang))

    def derived(self, suffix, **changes):
        """A copy in which the Docs of some splits are passed through a function."""
        folder = self.folder.with_name(self.folder.name + suffix)
        folder.mkdir(exist_ok=True)
        for split in SPLITS:
            save_docs(changes.get(split, list)(self.docs(split)), folder / f"{split}.spacy")
        return Data(folder, self.lang, self.vectors)


@dataclass(frozen=True)
class Run:
    """`system` is a peer, our command `train` or `distill`, or a config for `spacy train`."""

    data: Data
    system: str
    options: tuple = ()  # For its command.
    name: str = ""  # Of its folder, if the data has several runs of the system.
    python: str = sys.executable

    @property
    def folder(self):
        return self.data.folder / (self.name or self.system)

    @property
    def model(self):
        return self.folder / ("model-last" if self.system == "distill" else "model-best")

    def train(self, *, reuse=False):
        """Train, unless `reuse` finds a model from the same data and versions."""
        record = self.folder.with_name(f"{self.folder.name}-training.json")
        data = b"".join(self.data.file(split).read_bytes() for split in ("train", "dev"))
        package = _PACKAGES.get(self.system.removesuffix("+pos"), "spacy-nerstack")
        key = f"{version(package)} {hashlib.sha256(data).hexdigest()} {self.options}"
        if not (is_reused := reuse and record.exists() and read_json(record).get("key") == key):
            record.unlink(missing_ok=True)
            shutil.rmtree(self.folder, ignore_errors=True)  # Or a student would reuse its labels.
            # Through a small process, since a child's peak memory starts at its parent's size.
            run_python("-m", "benchmarks.process", record, *self.command(), python=self.python)
            write_json(record, read_json(record) | {"key": key})
            print(f"Trained {self.folder} in {read_json(record)['seconds']:.1f} s", flush=True)
        return read_json(record) | {"reused": is_reused}

    def measure(self, split="test", form="raw", repeats=1):
        """The figures of `benchmarks.measure`: medians over so many fresh processes."""
        return measure(self.model, self.data, split, form, repeats, self.python)

    def command(self):
        data, folder, system = self.data, self.folder, self.system
        train, dev = data.file("train"), data.file("dev")
        folder.mkdir(exist_ok=True)
        if system in ("train", "distill"):
            inputs = (train, "--lang", data.lang, "--dev", dev) if system == "train" else ()
            return "-m", "spacy", "nerstack", system, *inputs, *self.options, "-o", folder
        if system == "fine-tuned":
            return "-m", "benchmarks.fine_tuned", train, self.model, *self.options
        if system == "spancat":
            return "-m", "benchmarks.spancat", data.folder, folder, data.lang, *self.options
        if system.startswith(("crfsuite", "tnt")):
            source = train if data.pattern else self._sentences()
            return "-m", "benchmarks.peers", system, source, self.model, data.pattern
        config = self._spacy_config() if system in PEERS else CONFIGS / f"{system}.cfg"
        place = folder if data.pattern else data.folder
        paths = [f"--paths.{split}={place / split}.spacy" for split in ("train", "dev")]
        paths += [f"--paths.vectors={data.vectors}"] if data.vectors else []
        return (
            "-m",
            "spacy",
            "train",
            config,
            "-o",
            folder,
            "--nlp.lang",
            data.lang,
            *paths,
            *self.options,
        )

    def _sentences(self):
        sentences = [
            [
                [token.text for token in sentence],
                [token.tag_ for token in sentence],
                [f"{t.ent_iob_}-{t.ent_type_}" if t.ent_type else "O" for t in sentence],
            ]
            for doc in self.data.docs("train")
            for sentence in doc.sents
        ]
        write_json(path := self.folder / "sentences.json", sentences)
        return path

    def _spacy_config(self):
        """That of `spacy init config`. Raw text is converted on the tokens that `train` chooses."""
        data, pipeline = self.data, ["tagger", "ner"] if self.system == "spacy+pos" else ["ner"]
        config = init_config(lang=data.lang, pipeline=pipeline, optimize="efficiency")
        embed = config["components"]["tok2vec"]["model"]["embed"]
        embed["include_static_vectors"] = bool(data.vectors)
        config["nlp"]["batch_size"] = 64  # Faster on a CPU than the default of 1000.
        if data.pattern:
            sources = {split: data.file(split) for split in ("train", "dev")}
            config["nlp"]["tokenizer"] = convert_splits(sources, self.folder, data.lang)
        config.to_disk(path := self.folder / "config.cfg")
        return path


def measure(model, data, split="test", form="raw", repeats=1, python=sys.executable):
    output, samples = data.folder / "measured.json", []
    arguments = model, data.file(split), output, data.lang, form, data.pattern
    for _ in range(repeats):
        run_python("-m", "benchmarks.measure", *arguments, python=python)
        samples.append(read_json(output))
    return {key: v and statistics.median(s[key] for s in samples) for key, v in samples[0].items()}
