"""The steps of `spacy nerstack train`: its config, its data, its folder and its scores."""

import sys
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.initialize import init_nlp
from spacy.training.loop import train as run_training_loop
from spacy.util import (
    get_package_path,
    get_sourced_components,
    is_package,
    load_config_from_str,
    load_meta,
    load_model_from_config,
)
from thinc.api import Config

from spacy_nerstack.corpus.files import read_text
from spacy_nerstack.doc_io.gold import load_docs, save_docs, without_annotation
from spacy_nerstack.outputs import atomic_output
from spacy_nerstack.pipeline.reader import tokenizer_only, without_lexical_attributes

CONFIG_HEADING = "# Written by spacy nerstack train."
_PROGRESS_BAR = {"@loggers": "spacy.ConsoleLogger.v3", "progress_bar": "train"}


def make_config(model: str, overrides: dict[str, Any]) -> Config:
    """A shipped config by name, or the user's own by path, with the overrides in it."""
    folder = resources.files("spacy_nerstack.configs")
    shipped = {f.name[:-4]: f for f in folder.iterdir() if f.name.endswith(".cfg")}
    if model in shipped:
        text = shipped[model].read_text(encoding="utf-8")
    elif Path(model).is_file():
        text = read_text(Path(model))
    else:
        names = ", ".join(sorted(shipped))
        raise ValueError(f"--model {model!r} is neither a config file nor one of {names}.")
    config = load_config_from_str(text, overrides=overrides)
    config.setdefault("training", {}).setdefault("logger", dict(_PROGRESS_BAR))
    return config


def reading_pipeline(config: Config) -> Language:
    """The config's pipeline, for its tokenizer. Building it finds bad settings early."""
    tokenizer_only(config["nlp"]["lang"])
    nlp = load_model_from_config(config, auto_fill=True, validate=True)
    settings = nlp.config.interpolate()
    spacy.registry.resolve(settings["training"], schema=ConfigSchemaTraining)  # type: ignore[arg-type]
    vectors = settings["initialize"]["vectors"]
    if vectors and not is_package(vectors) and not Path(vectors, "meta.json").is_file():
        raise ValueError(
            f"--vectors {vectors} is not an installed pipeline or a pipeline's folder. "
            "`spacy init vectors` makes one from a file of vectors."
        )
    if vectors:
        meta = load_meta(
            Path(get_package_path(vectors) if is_package(vectors) else vectors, "meta.json")
        )
        if not meta.get("vectors", {}).get("vectors"):
            raise ValueError(
                f"--vectors {vectors} has no word vectors. spaCy's md and lg pipelines do."
            )
        if meta["lang"] != nlp.lang:
            raise ValueError(f"The vectors need --lang {meta['lang']}, and this is {nlp.lang}.")
        if set(nlp.component_names) <= {"nerstack_hmm", "nerstack_stacker"}:
            raise ValueError("This model uses no vectors. Drop --vectors, or use --model ner.")
    return without_lexical_attributes(nlp)


def sourced_folders(config: Config) -> list[Path]:
    sources = get_sourced_components(config.interpolate()).values()
    return [Path(block["source"]) for block in sources if Path(block["source"]).exists()]


def check_folder(output: Path, inputs: Sequence[Path]) -> None:
    """Training replaces files in its folder, so they must be those of an earlier run."""
    names = ("config.cfg", "train.spacy", "dev.spacy", "model-best", "model-last")
    replaced = [(output / name).resolve() for name in names]
    for path in inputs:
        if output.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"--output {output} lies in the input {path}. Choose another folder.")
        if any(map(path.resolve().is_relative_to, replaced)):
            raise ValueError(f"{path} is an input and would be replaced. Choose another --output.")
    config = replaced[0]
    if not (config.is_file() and config.read_bytes().startswith(CONFIG_HEADING.encode())):
        for path in replaced[:3]:
            if path.exists():
                raise ValueError(f"{path} is not from this command. Choose another --output.")


def write_folder(output: Path, config: Config, train: Sequence[Doc], dev: Sequence[Doc]) -> None:
    with (
        atomic_output(output / "config.cfg", is_ours=Path.exists) as config_draft,
        atomic_output(output / "train.spacy", is_ours=Path.exists) as train_draft,
        atomic_output(output / "dev.spacy", is_ours=Path.exists) as dev_draft,
    ):
        heading = f"{CONFIG_HEADING}\n#   spacy train config.cfg --output DIR\n\n"
        config_draft.write_text(heading + config.to_str(interpolate=False) + "\n", encoding="utf-8")
        save_docs(train, train_draft)
        save_docs(dev, dev_draft)


def train_and_score(config: Config, output: Path) -> dict[str, Any]:
    """Run spaCy's training, then score the saved best model on the dev file."""
    run_training_loop(init_nlp(config), output, stdout=sys.stdout, stderr=sys.stderr)
    nlp = spacy.load(output / "model-best")
    dev = load_docs(output / "dev.spacy", nlp.vocab)
    return nlp.evaluate([Example(without_annotation(gold), gold) for gold in dev])
