"""Annotation files of any supported format as gold Docs, and as a corpus for `spacy train`."""

import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import spacy
from spacy.attrs import ENT_TYPE, IDX, LENGTH
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.corpus.files import Notify, Paths, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.reading import read_records
from spacy_nerstack.corpus.spanned_text import Offsets
from spacy_nerstack.doc_io.gold import record_to_docs, save_docs, without_annotation
from spacy_nerstack.doc_io.gold_spans import COVERAGE_KEY, inner_ranges
from spacy_nerstack.doc_io.retokenizing import on_own_tokens
from spacy_nerstack.doc_io.sources import attach_documents, attach_sources
from spacy_nerstack.doc_io.stored_docs import StoredFile
from spacy_nerstack.files.outputs import atomic_output, is_unedited, printable

DEFAULT_OPTIONS = ReadOptions()

# Docs refer to the Vocab but not to the pipeline, so a corpus goes when its pipeline does.
_corpora: WeakKeyDictionary[Language, dict[tuple, tuple[tuple, list[Doc]]]] = WeakKeyDictionary()


def print_warning(message: str) -> None:
    print(f"Warning: {printable(message)}", file=sys.stderr)


def read_gold(
    paths: Paths,
    nlp: Language,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    notify: Notify = print_warning,
) -> list[Doc]:
    """Gold Docs from files and folders. `nlp` gives the Vocab, and the tokens of span formats."""
    files = list_files(paths)
    options.check_declared(files)
    docs = [doc for docs in read_documents(files, nlp, options, notify) for doc in docs]
    if any(file.suffix != ".spacy" for file in files) and _has_only_entities(docs):
        notify(
            "no token is outside an entity (tagged O), so a model would find entities everywhere. "
            "That suits fields, as in references. A list of names belongs in train's --word-list."
        )
    return docs


def _has_only_entities(docs: list[Doc]) -> bool:
    """A few entities alone say nothing, and neither does the whitespace between them."""
    for doc in docs:
        if not doc.has_annotation("ENT_IOB", require_complete=True):
            return False
        if any(token.ent_iob_ == "O" and token.text.strip() for token in doc):
            return False
    return sum(len(doc.ents) for doc in docs) > 3


def read_documents(
    files: Sequence[Path], nlp: Language, options: ReadOptions, notify: Notify
) -> list[list[Doc]]:
    """For each document in the files, the Docs that it is cut into."""
    try:
        return _read_documents(files, nlp, options, notify)
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)
        names = str(files[0]) if len(files) == 1 else f"{len(files):,} files"
        error.add_note(f"Reading {names} may take 100 times the size of the unpacked text.")
        raise


def _read_documents(
    files: Sequence[Path], nlp: Language, options: ReadOptions, notify: Notify
) -> list[list[Doc]]:
    def tokenize(text: str) -> Offsets:
        return np.cumsum(nlp.tokenizer(text).to_array([IDX, LENGTH]), axis=1).tolist()

    stored = {
        file: StoredFile(file, nlp.vocab, options) for file in files if file.suffix == ".spacy"
    }
    if options.overlap == "auto" and any(own.is_nested for own in stored.values()):
        options = replace(options, overlap="nested")
    others = [file for file in files if file not in stored]
    may_nest = others or any(own.has_group for own in stored.values())
    spans = (text for own in stored.values() if may_nest for text in own.spans())
    records, overlap = read_records(others, tokenize, options, notify, spans)
    documents = []
    for file in files:
        found: list[list[Doc]] = []
        if file.suffix == ".spacy":
            found = [[doc] for doc in stored[file].settled(overlap, notify)]
        for record in records.pop(file, ()):
            own = record_to_docs(record, nlp.vocab, options.sentences_per_doc)
            attach_sources(record, (doc for docs in own for doc in docs))
            attach_documents(record, own, options.sentences_per_doc)
            found += own
        if found and (labels := options.covered_labels(file)):
            _declare_labels([doc for docs in found for doc in docs], labels, file)
        documents += found
    return documents


def _declare_labels(docs: list[Doc], labels: list[str], file: Path) -> None:
    types = np.unique(np.concatenate([doc.to_array([ENT_TYPE]) for doc in docs])).tolist()
    found = {docs[0].vocab.strings[key] for key in types if key}
    found.update(span.label for doc in docs for span in inner_ranges(doc))
    if others := found - set(labels):
        raise ValueError(
            f"{file} has {', '.join(sorted(others))} entities, but --labels says that it covers "
            f"only {', '.join(labels)}. List every label that it was annotated for."
        )
    for doc in docs:
        doc.user_data[COVERAGE_KEY] = list(labels)


def tokenizer_only(lang: str) -> Language:
    """A blank pipeline for Docs that are only saved, which need no lexical attributes."""
    try:
        nlp = spacy.blank(lang)
    except ImportError as error:
        raise ValueError(
            f"spaCy cannot load --lang {lang!r}; use a code such as en, or xx for any language. "
            f"{error}"
        ) from None
    return without_lexical_attributes(nlp)


def without_lexical_attributes(nlp: Language) -> Language:
    """Shapes, affixes and flags are most of the cost of reading a new word."""
    nlp.vocab.lex_attr_getters = {}  # type: ignore[attr-defined]
    return nlp


def convert_files(
    paths: Paths,
    output: Path,
    lang: str = "xx",
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    notify: Notify = print_warning,
) -> list[Doc]:
    """Write annotation files as one .spacy file, whole or not at all."""
    files = list_files(paths)
    if output.suffix != ".spacy":
        raise ValueError(f"The last argument is the output and must end in .spacy, not {output}.")
    docs = read_gold(files, tokenizer_only(lang), options, notify=notify)
    with atomic_output(output, files, is_unedited) as draft:
        save_docs(docs, draft)
    return docs


@spacy.registry.readers("spacy-nerstack.Corpus.v1")
def create_corpus(
    path: str | Path | list[str | Path] | None,
    encoding: str = DEFAULT_OPTIONS.encoding,
    token_column: int | str | None = None,
    pos_column: int | str | None = None,
    ner_column: int | str | None = None,
    tag_names: list[str] | None = None,
    labels: dict[str, list[str]] | list[str] | None = None,
    overlap: str = DEFAULT_OPTIONS.overlap,
    skip_ragged: bool = False,
    untyped: bool = False,
    strict: bool = False,
    accept_suggestions: bool = False,
    keep_empty: bool = False,
    sentences_per_doc: int = DEFAULT_OPTIONS.sentences_per_doc,
) -> Callable[[Language], list[Example]]:
    """Examples whose two Docs have the same tokens: see `on_own_tokens` for which."""
    options = ReadOptions(
        encoding=encoding,
        token_column=token_column,
        pos_column=pos_column,
        ner_column=ner_column,
        tag_names=tag_names or (),
        labels={"*": labels} if isinstance(labels, list) else labels or {},
        overlap=overlap,
        skip_ragged=skip_ragged,
        untyped=untyped,
        strict=strict,
        accept_suggestions=accept_suggestions,
        keep_empty=keep_empty,
        sentences_per_doc=sentences_per_doc,
    )

    def corpus(nlp: Language) -> list[Example]:
        if not path:
            raise ValueError(
                "The corpus has no path. Pass --paths.train FILE and --paths.dev FILE, or set "
                "them under [paths] in the config."
            )
        files = list_files(path)
        key = (repr(options), *(file.resolve() for file in files))
        stamps = ((file.stat().st_mtime_ns, file.stat().st_size) for file in files)
        version = (id(nlp.vocab), id(nlp.tokenizer), *stamps)
        known = _corpora.setdefault(nlp, {})
        if key not in known or known[key][0] != version:
            known[key] = version, on_own_tokens(read_gold(files, nlp, options), nlp)
        return [Example(without_annotation(gold), gold) for gold in known[key][1]]

    return corpus
