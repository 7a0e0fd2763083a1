"""All that relies on spaCy beyond its documented API. Check this file when spaCy is upgraded.

Every `spacy.load` imports it, so it stays light.
"""

import copy
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import srsly
from spacy import attrs
from spacy.language import Language
from spacy.schemas import ConfigSchemaInit, ConfigSchemaTraining, validate_init_settings
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc, DocBin
from spacy.training import loop
from spacy.util import (
    fix_random_seed,
    get_minor_version_range,
    get_package_version,
    registry,
    resolve_dot_names,
)
from spacy.vocab import Vocab

from spacy_nerstack.corpus.tokens import infer_spaces, is_unspaced

# A Span extension's value lies in `doc.user_data[EXTENSION, name, start_char, end_char]`.
EXTENSION = "._."
_STRING_ATTRS = ("ORTH", "TAG", "LEMMA", "MORPH", "DEP", "ENT_TYPE", "ENT_KB_ID", "ENT_ID")
_STORED_ATTRS = (*_STRING_ATTRS, "POS", "HEAD", "ENT_IOB", "SENT_START")


def require_extra(meta: dict[str, Any], extra: str) -> None:
    """Name an extra of ours in a pipeline's meta. `spacy package` would find only the package."""
    requirements, wanted = meta.setdefault("requirements", []), f"spacy-nerstack[{extra}]"
    if not any(line.startswith(wanted) for line in requirements):
        version = get_package_version("spacy-nerstack")
        requirements.append(wanted + (get_minor_version_range(version) if version else ""))


def require_extra_of_saved(pipeline: Path, extra: str) -> None:
    """Do the same for a pipeline that is being saved, whose meta is written before its components.

    A pipeline that has sourced a component never ran its factory.
    """
    if (path := pipeline / "meta.json").is_file():
        require_extra(meta := srsly.read_json(path), extra)
        srsly.write_json(path, meta)


def lexical_getters(vocab: Any) -> dict[int, Callable[[str], Any]]:
    """The functions that compute a new word's shape, affixes and flags. The Vocab's own dict."""
    vocab.lex_attr_getters = dict(vocab.lex_attr_getters)  # It may be its language's.
    return vocab.lex_attr_getters


def set_cache_size(tokenizer: Tokenizer, n_words: int) -> None:
    tokenizer.max_cache_size = n_words


def strings_of(hashes: np.ndarray, vocab: Vocab) -> list[str]:
    return list(map(vocab.strings.__getitem__, hashes.tolist()))


def unpack_docs(stored: DocBin, vocab: Vocab) -> list[Doc]:
    """The Docs that have tokens. `DocBin.get_docs` takes up to six times as long on short ones."""
    for string in stored.strings:
        vocab.strings.add(string)
    names = np.array(stored.attrs)
    always = np.isin(names, [attrs.HEAD, attrs.ENT_IOB, attrs.SENT_START])
    # Each call of srsly's own functions scans the entry points, so one unpacker serves all Docs.
    unpacker = srsly.msgpack.Unpacker(raw=False, use_list=False, max_buffer_size=2**31 - 1)
    sample = [values[:, 0] for values in stored.tokens[:: len(stored.tokens) // 20 + 1]]
    unspaced = bool(sample) and is_unspaced(strings_of(np.concatenate(sample), vocab))
    docs = []
    for i, values in enumerate(stored.tokens):
        if not len(values):
            continue
        spaces = stored.spaces[i].ravel().tolist()
        if stored.flags[i].get("has_unknown_spaces"):
            spaces = infer_spaces(strings_of(values[:, 0], vocab)) if unspaced else None
        doc = Doc(vocab, words=values[:, 0].tolist(), spaces=spaces)
        used = (values.any(axis=0) | always) & (names != attrs.ORTH)
        if used.any():
            doc.from_array(names[used].tolist(), values[:, used])  # type: ignore[arg-type]
        doc.cats = stored.cats[i]
        if len(stored.span_groups[i]) > 1:
            doc.spans.from_bytes(stored.span_groups[i])
        if user_data := stored.user_data[i]:
            unpacker.feed(user_data)
            doc.user_data.update(unpacker.unpack())
        docs.append(doc)
    return docs


def save_docs(docs: Sequence[Doc], path: Path) -> None:
    """Write a .spacy file. `DocBin(store_user_data=True)` takes three to thirteen times as long."""
    # DocBin looks up nine strings for every token, and scans srsly's entry points for each Doc.
    stored = DocBin(attrs=_STORED_ATTRS, store_user_data=True)
    packer = srsly.msgpack.Packer(use_bin_type=True)
    for doc in docs:
        if doc.spans:
            stored.add(doc)  # span groups have strings of their own
            continue
        stored.tokens.append(doc.to_array(stored.attrs))
        stored.spaces.append(doc.to_array([attrs.SPACY]).astype(bool).reshape(-1, 1))
        stored.flags.append({"has_unknown_spaces": doc.has_unknown_spaces})
        stored.cats.append(doc.cats)
        stored.span_groups.append(doc.spans.to_bytes())
        stored.user_data.append(packer.pack(doc.user_data))
    if docs:
        values = np.concatenate(stored.tokens)
        used = np.count_nonzero(values, axis=0) > 0
        has_strings = np.isin(stored.attrs, [attrs.IDS[name] for name in _STRING_ATTRS])
        for column in np.flatnonzero(used & has_strings):
            keys = np.unique(values[:, column])
            stored.strings.update(map(docs[0].vocab.strings.__getitem__, keys.tolist()))
        used[stored.attrs.index(attrs.HEAD)] |= used[stored.attrs.index(attrs.DEP)]
        stored.attrs = np.array(stored.attrs)[used].tolist()
        stored.tokens = [tokens[:, used] for tokens in stored.tokens]
    path.write_bytes(stored.to_bytes())


def with_own_saving(nlp: Language, save_strings: Callable[[Path], None]) -> Language:
    """A view of the pipeline whose only use is `to_disk`, and which leaves its strings to us."""

    class VocabView:
        def __getattr__(self, name: str) -> Any:
            return getattr(nlp.vocab, name)

        def to_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> None:
            nlp.vocab.to_disk(path, exclude=[*exclude, "strings"])
            save_strings(path / "strings.json")

    view = copy.copy(nlp)
    view.vocab = VocabView()  # type: ignore[assignment]
    return view


def initialize_tokenizer(nlp: Language) -> None:
    """Check the config's training settings, and run those steps of `initialize` that set tokens."""
    config = nlp.config.interpolate()
    registry.resolve(config["training"], schema=ConfigSchemaTraining)  # type: ignore[arg-type]
    settings = registry.resolve(config["initialize"], schema=ConfigSchemaInit)  # type: ignore[arg-type]
    if settings["before_init"]:
        settings["before_init"](nlp)
    if start := getattr(nlp.tokenizer, "initialize", None):
        start(
            list,
            nlp=nlp,
            **validate_init_settings(start, settings["tokenizer"], section="tokenizer"),
        )


def _start_training(nlp: Language, *, evaluate: bool) -> tuple[dict[str, Any], Iterator[Any]]:
    """The config's training settings, and the steps of `spacy train`."""
    config = nlp.config.interpolate()
    if config["training"]["seed"] is not None:
        fix_random_seed(config["training"]["seed"])
    given = registry.resolve(config["training"], schema=ConfigSchemaTraining)  # type: ignore[arg-type]
    train, dev = resolve_dot_names(config, [given["train_corpus"], given["dev_corpus"]])
    names = "dropout", "accumulate_gradient", "patience", "max_steps", "eval_frequency"
    return given, loop.train_while_improving(
        nlp,
        given["optimizer"],
        loop.create_train_batches(nlp, train, given["batcher"], given["max_epochs"]),
        loop.create_evaluation_callback(nlp, dev, given["score_weights"])
        if evaluate
        else lambda: (0.0, {}),
        exclude=given["frozen_components"],
        **{name: given[name] for name in (*names, "annotating_components", "before_update")},
    )


def run_updates(nlp: Language) -> Callable[[dict[str, Any]], Language]:
    """Make the updates of `spacy train`, with no evaluation.

    Returns a function that records scores in the meta, and gives the pipeline to write.
    """
    given, steps = _start_training(nlp, evaluate=False)
    (last,) = deque((info for _, info, _ in steps), maxlen=1)

    def with_scores(scores: dict[str, Any]) -> Language:
        loop.update_meta(given, nlp, last | {"other_scores": scores})
        return loop.create_before_to_disk_callback(given["before_to_disk"])(nlp)

    return with_scores


def run_training_loop(nlp: Language, log: IO[str], save: Callable[[Language, bool], None]) -> None:
    """Train as `spacy train` does, with only the logger's output, and leave saving to the caller.

    `save` gets the pipeline to write after each evaluation and at the end, and if it is the best.
    """
    given, steps = _start_training(nlp, evaluate=True)
    frozen, optimizer = given["frozen_components"], given["optimizer"]
    before_to_disk = loop.create_before_to_disk_callback(given["before_to_disk"])

    def save_averaged(is_best: bool) -> None:
        with nlp.use_params(optimizer.averages):
            save(before_to_disk(nlp), is_best)

    with nlp.select_pipes(disable=frozen):
        log_step, close_log = given["logger"](nlp, log, sys.stderr)
    is_best = None
    try:
        for _, info, is_best in steps:
            if is_best is not None:
                with nlp.select_pipes(disable=frozen):
                    loop.update_meta(given, nlp, info)
                save_averaged(is_best)
            log_step(None if is_best is None else info)
    finally:
        close_log()
    if is_best is None:
        save_averaged(False)
