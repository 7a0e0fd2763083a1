"""Gold Docs from records, and to and from .spacy files, by arrays and never token by token."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import srsly
from spacy import attrs
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from spacy_nerstack.corpus.record import LabelledRange, Record
from spacy_nerstack.corpus.tags import UD_TAGS
from spacy_nerstack.doc_io.gold_spans import UNPLACED_KEY, is_raw_text, set_nested
from spacy_nerstack.doc_io.tokenizers import infer_spaces, is_unspaced

IOB_MISSING, IOB_INSIDE, IOB_OUTSIDE, IOB_BEGIN = range(4)  # spaCy's ENT_IOB values
NOT_A_START = 2**64 - 1  # SENT_START's -1
_RECORD_ATTRS = [attrs.ENT_IOB, attrs.ENT_TYPE, attrs.SENT_START, attrs.TAG, attrs.POS]
_STRING_ATTRS = ("ORTH", "TAG", "LEMMA", "MORPH", "DEP", "ENT_TYPE", "ENT_KB_ID", "ENT_ID")
_STORED_ATTRS = (*_STRING_ATTRS, "POS", "HEAD", "ENT_IOB", "SENT_START")


def record_to_docs(record: Record, vocab: Vocab, sentences_per_doc: int) -> list[list[Doc]]:
    """For each of the record's documents, its Docs of at most so many sentences."""
    values = np.zeros((len(record.words), len(_RECORD_ATTRS)), dtype=np.uint64)
    iob, types, sentence_start, tags, pos = values.T
    iob[:] = IOB_OUTSIDE
    iob[record.unknown] = IOB_MISSING
    labels = {label: vocab.strings.add(label) for label in {e.label for e in record.entities}}
    for start, end, label in record.entities:
        iob[start:end] = IOB_INSIDE
        iob[start] = IOB_BEGIN
        types[start:end] = labels[label]
    if record.sentence_starts is not None:
        sentence_start[:] = NOT_A_START
    starts = record.sentence_starts or record.document_starts
    sentence_start[starts] = 1
    if record.tags is not None:
        ids = {tag: vocab.strings.add(tag) for tag in set(record.tags)}
        tags[:] = np.fromiter(map(ids.__getitem__, record.tags), np.uint64, len(record.tags))
        if ids.keys() - {""} <= UD_TAGS:
            pos[:] = tags  # a UD tag is a spaCy symbol, so its string id is its POS value

    unplaced = sorted(record.unplaced or ())
    inner = sorted(record.inner or ())
    # Token by token, since one range may run through several Docs.
    unknown = {i for start, end, _ in record.unknown_inside for i in range(start, end) if types[i]}
    unknown_inside = [LabelledRange(i, i + 1, "") for i in sorted(unknown)]
    all_spaces = record.spaces or infer_spaces(record.words)

    def make_doc(start: int, end: int) -> Doc:
        spaces = all_spaces and all_spaces[start:end]
        doc = Doc(vocab, words=record.words[start:end], spaces=spaces)
        inside = unplaced[bisect_left(unplaced, (start,)) : bisect_left(unplaced, (end,))]
        if inside or (record.unplaced is not None and not record.has_gold_tokens):
            doc.user_data[UNPLACED_KEY] = [
                (span.start_char + inset[0], span.end_char - inset[1], label)
                for first, last, label, inset in inside
                for span in [doc[first - start : last - start]]
            ]
        doc.from_array(_RECORD_ATTRS, values[start:end])  # type: ignore[arg-type]
        if record.inner is not None:
            set_nested(
                doc, ranges_within(inner, start, end), ranges_within(unknown_inside, start, end)
            )
        return doc

    documents = []
    for start, end in pairwise([*record.document_starts, len(record.words)]):
        cuts = starts[bisect_left(starts, start) : bisect_left(starts, end) : sentences_per_doc]
        documents.append([make_doc(a, b) for a, b in pairwise([*cuts, end])])
    return documents


def ranges_within(ordered: list[LabelledRange], start: int, end: int) -> list[LabelledRange]:
    """The spans that start in a range, cut off at its end and counted from its start."""
    own = ordered[bisect_left(ordered, (start,)) : bisect_left(ordered, (end,))]
    return [LabelledRange(a - start, min(b, end) - start, label) for a, b, label in own]


def without_annotation(gold: Doc, vocab: Vocab | None = None) -> Doc:
    """A Doc with the gold tokens and spaces and, unless it is raw text, the sentence starts."""
    words, spaces, starts = gold.to_array([attrs.ORTH, attrs.SPACY, attrs.SENT_START]).T
    texts = words.tolist() if vocab is None else _texts(words, gold.vocab)
    doc = Doc(gold.vocab if vocab is None else vocab, words=texts, spaces=spaces.tolist())
    doc.has_unknown_spaces = gold.has_unknown_spaces
    return doc if is_raw_text(gold) else doc.from_array([attrs.SENT_START], starts)


def _texts(hashes: np.ndarray, vocab: Vocab) -> list[str]:
    return list(map(vocab.strings.__getitem__, hashes.tolist()))


def load_docs(path: Path, vocab: Vocab) -> list[Doc]:
    """As `DocBin.get_docs`, which takes up to six times as long on short texts."""
    try:
        stored = DocBin().from_bytes(path.read_bytes())
    except ValueError, KeyError, TypeError:
        raise ValueError(
            f"{path}: not a .spacy file, or a damaged one. Convert it again."
        ) from None
    for string in stored.strings:
        vocab.strings.add(string)
    names = np.array(stored.attrs)
    always = np.isin(names, [attrs.HEAD, attrs.ENT_IOB, attrs.SENT_START])
    # Each call of srsly's own functions scans the entry points, so one unpacker serves all Docs.
    unpacker = srsly.msgpack.Unpacker(raw=False, use_list=False, max_buffer_size=2**31 - 1)
    sample = [values[:, 0] for values in stored.tokens[:: len(stored.tokens) // 20 + 1]]
    unspaced = bool(sample) and is_unspaced(_texts(np.concatenate(sample), vocab))
    docs = []
    for i, values in enumerate(stored.tokens):
        if not len(values):
            continue
        spaces = stored.spaces[i].ravel().tolist()
        if stored.flags[i].get("has_unknown_spaces"):
            spaces = infer_spaces(_texts(values[:, 0], vocab)) if unspaced else None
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
    """As `DocBin(store_user_data=True)`, which takes three to thirteen times as long."""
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
