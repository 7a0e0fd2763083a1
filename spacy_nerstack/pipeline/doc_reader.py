"""The one way from Docs to arrays."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH, POS, SENT_START, TAG
from spacy.pipeline import Sentencizer
from spacy.strings import StringStore
from spacy.tokens import Doc
from spacy.training import Example, biluo_to_iob

from spacy_nerstack.corpus.batch import Batch, Gold
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.lattice import bilou
from spacy_nerstack.pipeline.gold import IOB_BEGIN, IOB_INSIDE, IOB_MISSING
from spacy_nerstack.pipeline.scoring import COVERAGE_KEY

_TERMINALS = frozenset(Sentencizer.default_punct_chars)


@dataclass
class Reading:
    """A batch, and what is needed to write results back to its Docs."""

    docs: Sequence[Doc]
    batch: Batch
    offsets: np.ndarray  # Where each Doc starts among all tokens, whitespace tokens too.
    places: np.ndarray  # Where each of the batch's tokens is among all tokens.
    iob: np.ndarray  # Of all tokens.

    @property
    def preset(self) -> np.ndarray:
        """Which of all tokens are in an entity or blocked: those with B or I, the odd IOB codes."""
        return (self.iob & 1).view(np.bool_)

    def read(self, attributes: int | list[int | str]) -> np.ndarray:
        """As `Doc.to_array`, for all tokens. Each attribute costs time, so none is read unasked."""
        return np.concatenate([doc.to_array(attributes) for doc in self.docs])

    def column(self, attribute: int) -> np.ndarray:
        """One attribute of the batch's tokens."""
        return self.read(attribute)[self.places]

    def entities(self, labels: Sequence[str]) -> np.ndarray:
        """The Docs' entities as rows of (start, end, label number or -1) over the batch."""
        iob, types = self.iob, self.read(ENT_TYPE)
        firsts = np.flatnonzero((iob == IOB_BEGIN) & (types != 0))
        stops = np.append(np.flatnonzero(iob != IOB_INSIDE), len(iob))
        ends = stops[stops.searchsorted(firsts, side="right")]
        numbers = _number(types[firsts], labels)
        spans = np.stack([*self.places.searchsorted([firsts, ends]), numbers], axis=1)
        return spans[spans[:, 0] < spans[:, 1]]

    def presets(self, labels: Sequence[str]) -> bilou.Allowed:
        """Hold preset entities to their tags, or to O if blocked or of a label that we lack."""
        n_tags = bilou.count_tags(len(labels))
        if not np.count_nonzero(self.preset):
            return bilou.allow_any(len(self.batch), n_tags)
        spans = self.entities(labels)
        tags = bilou.encode(spans[spans[:, 2] >= 0], len(self.batch))
        return bilou.allow_only(np.where(self.preset[self.places], tags, -1), n_tags)


def read_docs(
    docs: Sequence[Doc], *, upstream: Sequence[str] = (), keep_entities: bool = True
) -> Reading:
    """Read at least one Doc. With `keep_entities`, no sentence starts inside a Doc's entity."""
    arrays = [doc.to_array([ORTH, SENT_START, ENT_IOB]) for doc in docs]
    tokens = np.concatenate(arrays)
    marks, iob = tokens[:, 1].astype(np.int8), tokens[:, 2].astype(np.int8)
    offsets = np.array([0, *map(len, arrays)]).cumsum()
    words, word_ids = _intern(tokens[:, 0], docs)
    if not unicodedata.is_normalized("NFC", " ".join(words)):
        words = [unicodedata.normalize("NFC", word) for word in words]
    places, doc_starts = np.arange(len(tokens)), offsets
    if any(map(str.isspace, words)):
        is_space = np.array([word.isspace() for word in words])[word_ids]
        # No entity runs on over a blank line, or over whitespace that is blocked or preset.
        is_blank = np.array([word.count("\n") > 1 for word in words])[word_ids]
        marks[is_space & (is_blank | (keep_entities & (iob % 2 == 1)))] = 1
        places = np.flatnonzero(~is_space)
        word_ids, doc_starts = word_ids[places], places.searchsorted(offsets)
        # A sentence that starts at whitespace starts at the next word.
        marked = places.searchsorted(np.flatnonzero(marks == 1))
        marks = marks[places]
        marks[marked[marked < len(places)]] = 1

    given, guessed = np.zeros((2, len(places) + 1), np.bool_)
    given[:-1] = marks == 1
    if not marks.all():
        is_terminal = np.fromiter(map(_TERMINALS.__contains__, words), np.bool_)[word_ids]
        guessed[1:-1] = (is_terminal[:-1] > is_terminal[1:]) & (marks[1:] == 0)
    if keep_entities:
        given[:-1] &= iob[places] != IOB_INSIDE
    given[doc_starts] = True
    batch = Batch(words, word_ids, doc_starts, (given | guessed).nonzero()[0], given.nonzero()[0])
    _read_upstream(batch, docs, places, upstream)
    return Reading(docs, batch, offsets, places, iob)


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
    reading = read_docs([_gold_on_predicted_tokens(example) for example in examples])
    batch, iob, types = reading.batch, reading.iob[reading.places], reading.column(ENT_TYPE)
    _read_upstream(batch, [example.predicted for example in examples], reading.places, upstream)

    labels = _extend(labels, types, reading.docs)
    bilou.count_tags(len(labels))
    blocked = (iob == IOB_BEGIN) & (types == 0)
    coverages = [example.reference.user_data.get(COVERAGE_KEY, labels) for example in examples]
    covered = np.array([[label in coverage for label in labels] for coverage in coverages], "?")
    tags = np.where(fine := reading.column(TAG), fine, reading.column(POS))
    pos_labels = _extend(pos_labels, tags, reading.docs)
    return batch, Gold(
        labels=labels,
        spans=reading.entities(labels),
        known=(iob != IOB_MISSING) & ~blocked,
        covered=covered,
        pos_labels=pos_labels,
        pos=_number(tags, pos_labels),
    )


def _gold_on_predicted_tokens(example: Example) -> Doc:
    """The reference or, where the tokenizer disagrees with it, what of it can be aligned."""
    predicted, reference = example.predicted, example.reference
    if predicted.to_array(ORTH).tobytes() == reference.to_array(ORTH).tobytes():
        return reference
    tags = example.get_aligned("TAG" if reference.has_annotation("TAG") else "POS", as_string=True)
    return Doc(
        reference.vocab,
        words=[token.text for token in predicted],
        tags=[tag or "" for tag in tags],
        sent_starts=example.get_aligned_sent_starts(),
        ents=biluo_to_iob([tag or "" for tag in example.get_aligned_ner()]),
    )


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
