"""From the members' votes to entities, by a decision table. `storage.stacker` saves it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.lattice.blocks import decode
from spacy_nerstack.lattice.entity_chain import EntityChain
from spacy_nerstack.lattice.spans import FLOOR, Spans
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.folds import select_sentences, split_folds
from spacy_nerstack.sequences.tagsets import iob_tagset
from spacy_nerstack.stacking.chain import chain_scores
from spacy_nerstack.stacking.rows import OFFSETS, Database, gather
from spacy_nerstack.stacking.table import DecisionTable, choose_columns

_CALIBRATION_FOLDS = 4
ROWS = ("out_of_fold", "new", "known")


@dataclass(frozen=True)
class StackerConfig:
    """The settings of a stacker.

    back_off: See DecisionTable.
    legal_paths: The classes are BILOU tags, weighed over all legal sequences. Otherwise they are
        IOB tags, and each token takes its likeliest.
    rows: One of ROWS. The table learns from members refitted without each of `folds` folds, from
        the sentences that are new to the members, or from all sentences.
    """

    back_off: float
    legal_paths: bool
    rows: str
    folds: int

    def __post_init__(self) -> None:
        if not 0 <= self.back_off < np.inf:
            raise ValueError(f"back_off is {self.back_off}. Give a number of rows, or 0 for none.")
        if self.rows not in ROWS:
            raise ValueError(f"rows is {self.rows!r}. Choose from {', '.join(ROWS)}.")
        if self.folds < 2:
            raise ValueError(f"folds is {self.folds}. Give 2 or more.")

    def class_names(self, labels: Sequence[str]) -> list[str]:
        return bilou.tag_names(labels) if self.legal_paths else iob_tagset(labels).names

    def classes(self, tags: np.ndarray) -> np.ndarray:
        """The class for each BILOU tag. -1 stays."""
        if self.legal_paths:
            return tags
        iob = 1 + 2 * bilou.label_of(tags) + ~bilou.opens(tags)
        return np.where(tags > bilou.OUTSIDE, iob, tags)


class Stacker:
    """A table over the chosen `columns` of the votes. Member m has member_sizes[m] tags."""

    def __init__(
        self,
        config: StackerConfig,
        labels: Sequence[str],
        member_sizes: Sequence[int],
        columns: np.ndarray,
        database: Database,
    ) -> None:
        self.config, self.labels = config, tuple(labels)
        self.member_sizes, self.columns = list(member_sizes), columns
        n_classes = len(config.class_names(labels))
        self.table = DecisionTable(database.sorted(), n_classes, config.back_off)
        self._chain = EntityChain.of(np.zeros((bilou.count_tags(len(labels)),) * 2, np.float32))

    @classmethod
    def fit(
        cls,
        config: StackerConfig,
        labels: Sequence[str],
        member_sizes: Sequence[int],
        votes: np.ndarray,
        sentences: np.ndarray,
        tags: np.ndarray,
    ) -> Stacker:
        """Learn from the tokens whose BILOU tag is not -1."""
        rows = gather(votes, sentences, np.arange(len(OFFSETS) * len(votes), dtype=np.int32))
        classes = config.classes(tags)
        columns = choose_columns(Database.of(rows, classes), config.back_off)
        database = Database.of(gather(votes, sentences, columns), classes)
        return cls(config, labels, member_sizes, columns, database)

    def spans(
        self, votes: np.ndarray, batch: Batch, allowed: bilou.Allowed, floor: float = FLOOR
    ) -> Spans:
        """The likely entities, from int16 votes [members, tokens]."""
        if len(votes) != (n_members := len(self.member_sizes)):
            raise ValueError(f"The table has {n_members} members, but {len(votes)} voted.")
        rows = gather(votes, batch.sentences, self.columns)
        return self._decode(*self._chances(rows), batch, allowed, floor)

    def _chances(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes' probabilities by each rule that fires, and each row's place among those."""
        rules = self.table.rules(rows)
        fired = KeyIndex(capacity=len(rules) // 8 + 32)  # Few rules fire, so each is weighed once.
        case_ids = fired.add(1 + rules.astype(np.int64))
        return self.table.counts.probabilities((fired.keys - 1).astype(np.int32)), case_ids

    def _decode(
        self,
        chances: np.ndarray,
        case_ids: np.ndarray,
        batch: Batch,
        allowed: bilou.Allowed,
        floor: float,
    ) -> Spans:
        if not self.config.legal_paths:
            return self._token_by_token(chances, case_ids, batch, allowed)
        scores = chain_scores(chances)

        def scores_of(start: int, end: int) -> np.ndarray:
            return scores.take(case_ids[start:end], axis=0)

        return decode(self._chain, scores_of, allowed, batch.segments, floor)

    def _token_by_token(
        self, chances: np.ndarray, case_ids: np.ndarray, batch: Batch, allowed: bilou.Allowed
    ) -> Spans:
        """The spans of each token's likeliest tag, each as likely as its least likely tag."""
        is_free = np.isfinite(allowed.bonus).all(axis=1)[allowed.sets]
        classes = chances.argmax(axis=1)[case_ids] * is_free
        bounds = iob_tagset(self.labels).entities(classes, batch.segments)
        tokens, owners = bilou.span_tokens(bounds[:, 0], bounds[:, 1])
        probabilities = np.ones(len(bounds))
        np.minimum.at(probabilities, owners, chances.max(axis=1)[case_ids[tokens]])
        return Spans(bounds, probabilities, np.where(is_free, 1.0 - chances[case_ids, 0], 0.0))

    def spans_out_of_fold(self, votes: np.ndarray, batch: Batch, tags: np.ndarray) -> Spans:
        """As `spans` on the training corpus, by tables filled without each fold of it."""
        rows, found = gather(votes, batch.sentences, self.columns), list[np.ndarray]()
        case_ids = np.empty(len(batch), np.int32)
        for mask in split_folds(batch, _CALIBRATION_FOLDS):
            tokens, _ = select_sentences(batch.sentences, mask)
            classes = self.config.classes(tags).copy()
            classes[tokens] = -1
            stacker = self
            if classes.max() >= 0:
                rest = Database.of(rows, classes)
                stacker = Stacker(self.config, self.labels, self.member_sizes, self.columns, rest)
            chances, ids = stacker._chances(rows[tokens])
            case_ids[tokens] = ids + sum(map(len, found))
            found.append(chances)
        allowed = bilou.allow_any(len(batch), bilou.count_tags(len(self.labels)))
        return self._decode(np.concatenate(found), case_ids, batch, allowed, FLOOR)
