"""The config of a run: which one, the user's changes to it, and the checks before training."""

import json
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.util import (
    get_package_path,
    get_sourced_components,
    import_file,
    is_package,
    load_config_from_str,
    load_meta,
    load_model_from_config,
)
from thinc.api import Config

from spacy_nerstack.corpus.files import PathName, Paths, as_paths, read_text
from spacy_nerstack.doc_io.lexemes import without_lexical_attributes
from spacy_nerstack.doc_io.spacy_internals import initialize_tokenizer
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZERS
from spacy_nerstack.encoder.settings import embeddings_class
from spacy_nerstack.pipeline.reader import tokenizer_only
from spacy_nerstack.tasks.tokenizer_choice import has_stock_tokenizer

_SHIPPED = {
    file.name.removesuffix(".cfg"): file
    for file in resources.files("spacy_nerstack.configs").iterdir()
    if file.name.endswith(".cfg")
}
_TOKENIZERS = ("auto", "language", *FINE_TOKENIZERS)
_PROGRESS_BAR = {"@loggers": "spacy.ConsoleLogger.v3", "progress_bar": "train"}


class Plan(NamedTuple):
    """What a run is to train, as far as it is known before the data is read."""

    config: Config
    reader: Language  # See `reading_pipeline`.
    may_refine: bool  # The data is to choose the tokenizer.

    @classmethod
    def of(
        cls,
        *,
        lang: str | None = None,
        model: PathName = "joint",
        tokenizer: str = "auto",
        vectors: PathName | None = None,
        encoder: PathName | None = None,
        embeddings: PathName | None = None,
        word_lists: Paths = (),
        overrides: Mapping[str, Any] | None = None,
        code: PathName | None = None,
    ) -> Plan:
        if code:
            import_file("python_code", Path(code))
        config = make_config(
            str(model), lang, tokenizer, vectors, word_lists, overrides or {}, encoder, embeddings
        )
        reader = reading_pipeline(config)
        # A sourced component has learnt from the config's tokens.
        is_free = not get_sourced_components(config) and has_stock_tokenizer(reader)
        return cls(config, reader, tokenizer == "auto" and is_free)

    @property
    def seed(self) -> int:
        return self.reader.config.interpolate()["training"]["seed"] or 0


def split_arguments(arguments: Iterable[str]) -> tuple[list[Path], dict[str, Any]]:
    """The paths on a command line, and its overrides such as `--training.seed 1`."""
    paths, overrides = [], {}
    rest = iter(arguments)
    for argument in rest:
        if argument == "-" or not argument.startswith("-"):
            paths.append(Path(argument))
            continue
        key, equals, text = argument[2:].partition("=")
        if "." not in key:
            raise ValueError(f"There is no option {argument}. See --help.")
        text = text if equals else next(rest, "true")
        try:
            overrides[key] = json.loads(text)
        except ValueError:
            overrides[key] = text
    return paths, overrides


def make_config(
    model: str,
    lang: str | None,
    tokenizer: str,
    vectors: PathName | None,
    word_lists: Paths,
    overrides: Mapping[str, Any],
    encoder: PathName | None = None,
    embeddings: PathName | None = None,
) -> Config:
    """A shipped config by name, or the user's own by path, with the options and overrides in it."""
    if tokenizer not in _TOKENIZERS:
        raise ValueError(f"--tokenizer is {tokenizer!r}. Use one of {', '.join(_TOKENIZERS)}.")
    for key in overrides.keys() & {"paths.train", "paths.dev"}:
        raise ValueError(f"--{key} is set by this command. Name the files, and use --dev.")
    if model in _SHIPPED:
        text = _SHIPPED[model].read_text(encoding="utf-8")
    elif Path(model).is_file():
        text = read_text(Path(model))
    else:
        names = ", ".join(sorted(_SHIPPED))
        raise ValueError(f"--model {model!r} is neither a config file nor one of {names}.")
    config = load_config_from_str(text)
    config.setdefault("training", {}).setdefault("logger", dict(_PROGRESS_BAR))
    if encoder is not None:
        for block in _joint_taggers(config, "encoder", encoder).values():
            given = block.get("encoder") or {"@misc": "spacy-nerstack.Encoder.v1"}
            block["encoder"] = {**given, "name": "${paths.encoder}"}
    if embeddings is not None:
        embeddings_class()
        settings = config.setdefault("initialize", {}).setdefault("components", {})
        for name in _joint_taggers(config, "embeddings", embeddings):
            settings.setdefault(name, {})["embeddings"] = "${paths.embeddings}"
    options = {
        "nlp.lang": lang,
        "paths.vectors": vectors and _absolute(vectors),
        "paths.word_lists": [str(path.resolve()) for path in as_paths(word_lists)],
    }
    overrides = {**overrides, **{key: value for key, value in options.items() if value}}
    # Unlike spaCy's overrides, these reach into blocks that are written on one line.
    for key, value in overrides.items():
        *sections, name = key.split(".")
        block = config
        for section in sections:
            block = block.get(section)
            if not isinstance(block, dict):
                raise ValueError(f"Cannot set {key}: the config has no [{'.'.join(sections)}].")
        block[name] = value
    if tokenizer in FINE_TOKENIZERS:
        config["nlp"]["tokenizer"] = dict(FINE_TOKENIZERS[tokenizer])
    return config


def _absolute(name: PathName) -> str:
    """A folder's full path, or else the name of a package or of a model on the hub."""
    return str(Path(name).resolve()) if name and Path(name).is_dir() else str(name)


def _joint_taggers(config: Config, path: str, name: PathName) -> dict[str, Any]:
    """Set one of the config's paths, and return the blocks of the components that can use it."""
    blocks = config.get("components", {}).items()
    taggers = {key: block for key, block in blocks if block.get("factory") == "nerstack_joint"}
    if not taggers:
        raise ValueError(f"This model uses no {path}. Drop --{path}, or use --model joint or ner.")
    config.setdefault("paths", {})[path] = _absolute(name)
    return taggers


def files_read_by(model: str, config: Config) -> list[Path]:
    """The config's own file, and the folders of its pretrained models and sourced components."""
    settings = config.interpolate()
    names = [block["source"] for block in get_sourced_components(settings).values()]
    names += [
        None if model in _SHIPPED else model,
        *map(settings["paths"].get, ("vectors", "encoder", "embeddings")),
    ]
    return [Path(name) for name in names if name and Path(name).exists()]


def reading_pipeline(config: Config) -> Language:
    """The config's pipeline, with the tokenizer that training will have.

    Building it finds bad settings early.
    """
    try:
        nlp = load_model_from_config(config, auto_fill=True, validate=True)
    except ImportError:
        tokenizer_only(config["nlp"]["lang"])  # If the language is the cause, this says so.
        raise
    if vectors := nlp.config.interpolate()["initialize"]["vectors"]:
        _check_vectors(vectors, nlp)
    initialize_tokenizer(nlp)
    return without_lexical_attributes(nlp)


def _check_vectors(vectors: str, nlp: Language) -> None:
    folder = get_package_path(vectors) if is_package(vectors) else Path(vectors)
    if not (folder / "meta.json").is_file():
        raise ValueError(
            f"--vectors {vectors} is not an installed pipeline or a pipeline's folder. "
            "`spacy init vectors` makes one from a file of vectors."
        )
    meta = load_meta(folder / "meta.json")
    if not meta.get("vectors", {}).get("vectors"):
        raise ValueError(
            f"--vectors {vectors} has no word vectors. spaCy's md and lg pipelines do."
        )
    if meta["lang"] != nlp.lang:
        raise ValueError(f"The vectors need --lang {meta['lang']}, and this is {nlp.lang}.")
    if set(nlp.component_names) <= {"nerstack_hmm", "nerstack_stacker"}:
        raise ValueError("This model uses no vectors. Drop --vectors, or use --model ner.")
