"""Annotation files of any supported format as gold Docs, and as a corpus for `spacy train`."""

import sys
from collections.abc import Callable
from pathlib import Path
from weakref import WeakKeyDictionary

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.corpus.account import NOT_READ
from spacy_nerstack.corpus.files import Notify, Paths, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.reading import collector_paused
from spacy_nerstack.doc_io.gold import to_doc, without_annotation
from spacy_nerstack.doc_io.gold_reading import read_origins, warn_of_a_list
from spacy_nerstack.doc_io.lexemes import without_lexical_attributes
from spacy_nerstack.doc_io.retokenizing import offsets_by, on_own_tokens
from spacy_nerstack.files.outputs import printable

DEFAULT_OPTIONS = ReadOptions()

# Docs refer to the Vocab but not to the pipeline, so a corpus goes when its pipeline does.
_corpora: WeakKeyDictionary[Language, dict[tuple, tuple[tuple, list[Doc]]]] = WeakKeyDictionary()


def print_warning(message: str) -> None:
    """Print to stderr. The list of what was not read is no cause for alarm."""
    opening = "" if message.startswith(NOT_READ) else "Warning: "
    print(f"{opening}{printable(message)}", file=sys.stderr)


@collector_paused()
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
    gold, parsed = read_origins(files, nlp.vocab, offsets_by(nlp.tokenizer), options, notify)
    parsed.report(notify)
    warn_of_a_list(gold, files, notify)
    return [own if isinstance(own, Doc) else to_doc(own, nlp.vocab) for own in gold]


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


@spacy.registry.readers("spacy-nerstack.Corpus.v1")
def create_corpus(
    path: str | Path | list[str | Path] | None,
    encoding: str = DEFAULT_OPTIONS.encoding,
    token_column: int | str | None = None,
    pos_column: int | str | None = None,
    ner_column: int | str | None = None,
    text_key: str | None = None,
    spans_key: str | None = None,
    ignore: list[str] | None = None,
    keep_labels: list[str] | None = None,
    rename_labels: dict[str, str] | None = None,
    tag_names: list[str] | None = None,
    labels: dict[str, list[str]] | list[str] | None = None,
    overlap: str = DEFAULT_OPTIONS.overlap,
    skip_ragged: bool = False,
    untyped: bool = False,
    strict: bool = False,
    accept_suggestions: bool = False,
    keep_empty: bool | list[str] = False,
    skip_empty: bool | list[str] = False,
    sentences_per_doc: int = DEFAULT_OPTIONS.sentences_per_doc,
) -> Callable[[Language], list[Example]]:
    """Examples whose two Docs have the same tokens: see `on_own_tokens` for which."""
    options = ReadOptions(
        encoding=encoding,
        token_column=token_column,
        pos_column=pos_column,
        ner_column=ner_column,
        text_key=text_key,
        spans_key=spans_key,
        ignore=ignore or (),
        keep_labels=keep_labels or (),
        rename_labels=rename_labels or {},
        tag_names=tag_names or (),
        labels={"*": labels} if isinstance(labels, list) else labels or {},
        overlap=overlap,
        skip_ragged=skip_ragged,
        untyped=untyped,
        strict=strict,
        accept_suggestions=accept_suggestions,
        keep_empty=keep_empty,
        skip_empty=skip_empty,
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
            known[key] = (
                version,
                on_own_tokens(read_gold(files, nlp, options), nlp.tokenizer, nlp.lang),
            )
        return [Example(without_annotation(gold), gold) for gold in known[key][1]]

    return corpus
