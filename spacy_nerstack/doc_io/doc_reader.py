"""The one way from Docs to arrays."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH, POS, SENT_START, SPACY, TAG
from spacy.strings import StringStore
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io import gold, non_words
from spacy_nerstack.doc_io.gold import (
    CHOSEN_KEY,
    COVERAGE_KEY,
    DOCUMENT_KEY,
    IOB_BEGIN,
    IOB_INSIDE,
    IOB_MISSING,
    WEIGHT_KEY,
)
from spacy_nerstack.doc_io.retokenizing import retokenize
from spacy_nerstack.doc_io.segmentation import TokenColumns, segment
from spacy_nerstack.doc_io.stored_docs import with_entities_of_groups
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.text.scanning import Scanned


@dataclass
class Reading:
    """A batch, and what is needed to write results back to its Docs."""

    docs: Sequence[Doc]  # Empty if the texts were read without any.
    batch: Batch
    offsets: np.ndarray  # Where each Doc starts among all tokens, whitespace tokens too.
    token_indices: np.ndarray  # Where each of the batch's tokens is among all tokens.
    iob: np.ndarray  # Of all tokens.
    preset: np.ndarray  # Which of all tokens are in an entity or blocked: B and I, the odd codes.

    def read(self, attributes: int | list[int | str]) -> np.ndarray:
        """As `Doc.to_array`, for all tokens. Each attribute costs time, so none is read unasked."""
        return np.concatenate([doc.to_array(attributes) for doc in self.docs])

    def column(self, attribute: int) -> np.ndarray:
        """One attribute of the batch's tokens."""
        return self.read(attribute)[self.token_indices]

    def has_tokens_of(self, other: Reading) -> bool:
        same_words = np.array_equal(self.read(ORTH), other.read(ORTH))
        return same_words and np.array_equal(self.offsets, other.offsets)

    def entities(self, labels: Sequence[str]) -> np.ndarray:
        """The Docs' entities as rows of (start, end, label number or -1) over the batch."""
        iob, types = self.iob, self.read(ENT_TYPE)
        firsts = np.flatnonzero((iob == IOB_BEGIN) & (types != 0))
        stops = np.append(np.flatnonzero(iob != IOB_INSIDE), len(iob))
        ends = stops[stops.searchsorted(firsts, side="right")]
        numbers = _number(types[firsts], labels)
        spans = np.stack([*self.token_indices.searchsorted([firsts, ends]), numbers], axis=1)
        return spans[spans[:, 0] < spans[:, 1]]

    def allowed(
        self, labels: Sequence[str], keep_entities: bool, outside: np.ndarray | None
    ) -> bilou.Allowed:
        """Hold preset entities to their tags, or to O if blocked or of a label that we lack.

        Other tokens are held to O where `outside` says so.
        """
        n_tags = bilou.count_tags(len(labels))
        tags = None if outside is None else np.where(outside, bilou.OUTSIDE, -1)
        if keep_entities and np.count_nonzero(self.preset):
            spans = self.entities(labels)
            own = bilou.encode(spans[spans[:, 2] >= 0], len(self.batch))
            tags = np.where(self.preset[self.token_indices], own, -1 if tags is None else tags)
        if tags is None:
            return bilou.allow_any(len(self.batch), n_tags)
        return bilou.allow_only(tags, n_tags)


def read_docs(
    docs: Sequence[Doc], *, upstream: Sequence[str] = (), keep_entities: bool = True
) -> Reading:
    """Read at least one Doc. With `keep_entities`, no segment starts inside a Doc's entity."""
    arrays = [doc.to_array([ORTH, SPACY, SENT_START, ENT_IOB]) for doc in docs]
    hashes, offsets = np.concatenate(arrays).T, np.array([0, *accumulate(map(len, arrays))])
    words, word_ids = _intern(hashes[0], docs)
    spaced, marks, iob = hashes[1:].astype(np.int8, order="C")
    tokens = TokenColumns(words, offsets, word_ids, spaced.view(np.bool_), marks, iob)
    reading = _read(docs, tokens, keep_entities)
    _read_upstream(reading.batch, docs, reading.token_indices, upstream)
    return reading


def read_scanned(scanned: Scanned) -> Reading:
    """Read tokens that have no Docs, and so no annotation."""
    (words, word_ids), zeros = scanned.word_types(), np.zeros(len(scanned.starts), np.int8)
    spaced = scanned.has_space_after()
    return _read((), TokenColumns(words, scanned.offsets, word_ids, spaced, zeros, zeros), False)


def _read(docs: Sequence[Doc], tokens: TokenColumns, keep_entities: bool) -> Reading:
    words, iob = tokens.words, tokens.iob
    if not (text := " ".join(words)).isascii():
        if not unicodedata.is_normalized("NFC", text):
            words = [unicodedata.normalize("NFC", word) for word in words]
        words = non_words.without_edges(words)
    batch, places = segment(tokens, words, keep_entities)
    return Reading(docs, batch, tokens.offsets, places, iob, (iob & 1).view(np.bool_))


def read_examples(
    examples: Iterable[Example],
    *,
    labels: Sequence[str] = (),
    pos_labels: Sequence[str] = (),
    upstream: Sequence[str] = (),
) -> tuple[Batch, Gold]:
    """Read at least one Example. Labels that are new follow those given, in sorted order."""
    examples = list(examples)
    if not examples:
        raise ValueError("There are no examples to learn from. Check the path of the corpus.")
    references = with_entities_of_groups([example.reference for example in examples])
    reading = read_docs(list(map(_gold_on_predicted_tokens, examples, references, strict=True)))
    batch, iob, types = reading.batch, reading.iob[reading.token_indices], reading.column(ENT_TYPE)
    _read_upstream(
        batch, [example.predicted for example in examples], reading.token_indices, upstream
    )

    inner, inner_types, known_inside = _read_inner(reading)
    labels = _extend(labels, np.concatenate([types, inner_types]), reading.docs)
    bilou.count_tags(len(labels))
    blocked = (iob == IOB_BEGIN) & (types == 0)
    coverages = [example.reference.user_data.get(COVERAGE_KEY, labels) for example in examples]
    covered = np.array([[label in coverage for label in labels] for coverage in coverages], "?")
    tags = np.where(fine := reading.column(TAG), fine, reading.column(POS))
    pos_labels = _extend(pos_labels, tags, reading.docs)
    weights = [example.reference.user_data.get(WEIGHT_KEY, 1.0) for example in examples]
    if not all(isinstance(weight, int | float) and 0 <= weight < np.inf for weight in weights):
        raise ValueError(f"A Doc's user_data[{WEIGHT_KEY!r}] must be a number of 0 or more.")
    names = (example.reference.user_data.get(DOCUMENT_KEY) for example in examples)
    firsts: dict[str, int] = {}
    documents = [i if n is None else firsts.setdefault(str(n), i) for i, n in enumerate(names)]
    return batch, Gold(
        labels=labels,
        spans=reading.entities(labels),
        known=(iob != IOB_MISSING) & ~blocked,
        covered=covered,
        pos_labels=pos_labels,
        pos=_number(tags, pos_labels),
        weights=np.array(weights, np.float64),
        inner=np.column_stack([inner, _number(inner_types, labels)]),
        unplaced=_read_unplaced(reading, labels),
        known_inside=known_inside,
        documents=np.array(documents),
        chosen=np.array([bool(e.reference.user_data.get(CHOSEN_KEY)) for e in examples]),
    )


def _read_inner(reading: Reading) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The inner spans' bounds in the batch, their labels' hashes, and `Gold.known_inside`."""
    bounds, types, known = [], [], None
    for doc, shift in zip(reading.docs, reading.offsets.tolist(), strict=False):
        if gold.is_nested(doc):
            known = np.zeros(len(reading.iob), np.bool_) if known is None else known
            known[shift : shift + len(doc)] = True
            for span in doc.spans.get(gold.UNKNOWN_INSIDE_KEY, ()):
                known[shift + span.start : shift + span.end] = False
            for start, end, label in gold.inner_ranges(doc):
                bounds.append((shift + start, shift + end))
                types.append(doc.vocab.strings[label])
    inner = reading.token_indices.searchsorted(bounds).reshape(-1, 2)
    kept = (inner[:, 0] < inner[:, 1]) & (np.array(types, np.uint64) != 0)
    known = None if known is None else known[reading.token_indices]
    return inner[kept], np.array(types, np.uint64)[kept], known


def _read_unplaced(reading: Reading, labels: Sequence[str]) -> np.ndarray:
    rows = []
    for doc, shift in zip(reading.docs, reading.offsets.tolist(), strict=False):
        for start, end, label in doc.user_data.get(gold.UNPLACED_KEY, ()):
            if label in labels and (span := doc.char_span(start, end, alignment_mode="expand")):
                rows.append((shift + span.start, shift + span.end, labels.index(label)))
    spans = np.array(rows, np.int64).reshape(-1, 3)
    spans[:, :2] = reading.token_indices.searchsorted(spans[:, :2])
    return spans[spans[:, 0] < spans[:, 1]]


def _gold_on_predicted_tokens(example: Example, reference: Doc) -> Doc:
    """The reference, on the predicted Doc's tokens where those differ."""
    predicted = example.predicted
    if predicted.to_array(ORTH).tobytes() == reference.to_array(ORTH).tobytes():
        return reference
    return retokenize(reference, gold.without_annotation(predicted, reference.vocab))


def _read_upstream(
    batch: Batch, docs: Sequence[Doc], places: np.ndarray, names: Sequence[str]
) -> None:
    """Add token attributes such as LEMMA, or `spans:KEY` for the labels in a span group."""
    for name in names:
        if name.startswith("spans:"):
            columns: list[np.ndarray] = [np.zeros(len(doc), np.uint64) for doc in docs]
            for doc, column in zip(docs, columns, strict=True):
                for span in doc.spans.get(name.removeprefix("spans:"), ()):
                    column[span.start : span.end] = span.label or doc.vocab.strings.add("span")
        else:
            columns = [doc.to_array(name) for doc in docs]
        batch.upstream[name], batch.upstream_ids[name] = _intern(
            np.concatenate(columns)[places], docs
        )


def _intern(hashes: np.ndarray, docs: Sequence[Doc]) -> tuple[list[str], np.ndarray]:
    """The distinct strings among `hashes`, and each hash's place in that list, or -1 for none."""
    index = KeyIndex(capacity=len(hashes) // 4 + 64)
    ids = index.add(hashes.astype(np.int64))
    keys = index.keys.view(np.uint64).tolist()
    try:
        return list(map(docs[0].vocab.strings.__getitem__, keys)), ids
    except KeyError:  # The Docs come from more than one Vocab.
        stores = {id(doc.vocab): doc.vocab.strings for doc in docs}.values()
        return [next(store[key] for store in stores if key in store) for key in keys], ids


def _extend(labels: Sequence[str], hashes: np.ndarray, docs: Sequence[Doc]) -> tuple[str, ...]:
    return (*labels, *sorted(set(_intern(hashes, docs)[0]) - set(labels)))


def _number(hashes: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    keys = np.array(list(map(StringStore().add, labels)), np.uint64)
    return KeyIndex(keys.view(np.int64)).find(hashes.view(np.int64))
