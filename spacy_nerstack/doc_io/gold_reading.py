"""Reading annotation from files of any format, Docs, and pairs of a text and its spans."""

import traceback
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.archives import NotData
from spacy_nerstack.corpus.files import Notify, Paths, as_paths, list_files
from spacy_nerstack.corpus.formats.given import GivenTexts
from spacy_nerstack.corpus.options import UNTYPED_LABEL, ReadOptions
from spacy_nerstack.corpus.reading import ParsedFiles, parse_files
from spacy_nerstack.corpus.reviews import with_reviews
from spacy_nerstack.corpus.tokens import Tokenize
from spacy_nerstack.doc_io.retokenizing import as_text
from spacy_nerstack.doc_io.stored_docs import StoredDocs

Annotation = Paths | Iterable[Doc] | Iterable[tuple[str, Any]]
Origin = Path | DocBin | GivenTexts


def list_origins(data: Annotation) -> tuple[list[Origin], list[Path]]:
    """The files to read, or else the Docs or pairs as one origin; and the paths as named."""
    items: list[Any] = [data] if isinstance(data, str | PathLike | Doc) else list(data)
    if all(isinstance(item, str | PathLike) for item in items):
        return [*list_files(items)], as_paths(items)
    if all(isinstance(item, Doc) for item in items):
        return [DocBin(docs=items, store_user_data=True)], []
    return [GivenTexts(items)], []


def files_among(origins: Iterable[Origin]) -> list[Path]:
    return [own for own in origins if isinstance(own, Path) and not isinstance(own, NotData)]


def read_origins(
    origins: Sequence[Origin],
    vocab: Vocab,
    tokenize: Tokenize,
    options: ReadOptions,
    notify: Notify,
    *,
    number_docs: bool = False,
) -> tuple[list[Doc | AnnotatedText], ParsedFiles]:
    """All the annotation in order, and the files' findings, which the caller must `report`.

    A Doc that the options do not change stays a Doc, which is quicker for those who want one.
    """
    try:
        stored = {
            origin: StoredDocs(origin, vocab, options)
            for origin in origins
            if isinstance(origin, DocBin)
            or (
                isinstance(origin, Path)
                and origin.suffix == ".spacy"
                and not options.ignores_file(origin)
            )
        }
        for docs in stored.values() if number_docs else ():
            docs.number_docs()
        if options.overlap == "auto" and any(own.is_nested for own in stored.values()):
            options = replace(options, overlap="nested")
        others: list[Any] = [origin for origin in origins if origin not in stored]
        may_nest = others or any(own.key for own in stored.values())
        spans = (text for own in stored.values() if may_nest for text in own.spans())
        parsed, gold = parse_files(others, tokenize, options, spans), list[Doc | AnnotatedText]()
        for origin in origins:
            own: Any = (
                stored[origin].resolved(parsed.overlap)
                if origin in stored
                else parsed.texts[origin]
            )
            if options.untyped:
                own = (as_text(item).relabelled(lambda _: UNTYPED_LABEL) for item in own)
            if labels := options.covered_labels(origin):
                own = _covering(list(map(as_text, own)), labels, origin)
            gold += own
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)
        names = str(origins[0]) if len(origins) == 1 else f"{len(origins):,} files"
        error.add_note(f"Reading {names} may take 100 times the size of the unpacked text.")
        raise
    for own in stored.values():
        parsed.unread.unread |= own.findings.unread
    for message in (message for own in stored.values() for message in own.findings.messages()):
        notify(message)
    if any(isinstance(text, AnnotatedText) and text.review for text in gold):
        gold = with_reviews(gold, as_text, notify)
    return gold, parsed


def _covering(texts: list[AnnotatedText], labels: list[str], origin: Origin) -> list[AnnotatedText]:
    if others := {span.label for text in texts for span in text.spans} - set(labels):
        name = origin if isinstance(origin, Path) else "The data"
        raise ValueError(
            f"{name} has {', '.join(sorted(others))} entities, but --labels says "
            f"that it covers only {', '.join(labels)}. List every label that it was annotated for."
        )
    return [replace(text, labels=labels) for text in texts]


def has_only_entities(gold: Iterable[Doc | AnnotatedText], *, or_unknown: bool = False) -> bool:
    """Whether every word is in an entity or, with `or_unknown`, at least none is known to be O."""
    for text in map(as_text, gold):
        taken = text.tokens.touched(text.spans) | (text.placement.unknown if or_unknown else set())
        if any(
            word.strip() and i not in taken for i, word in enumerate(text.tokens.words(text.text))
        ):
            return False
    return True


def warn_of_a_list(
    gold: Sequence[Doc | AnnotatedText], origins: Sequence[Origin], notify: Notify
) -> None:
    """Say so if files have nothing but entities, unless those are only a few."""
    is_converted = all(file.suffix == ".spacy" for file in files_among(origins))
    if (
        not is_converted
        and has_only_entities(gold)
        and sum(len(as_text(g).spans) for g in gold) > 3
    ):
        notify(
            "no token is outside an entity (tagged O), so a model would find entities everywhere. "
            "That suits fields, as in references. A list of names belongs in train's --word-list."
        )
