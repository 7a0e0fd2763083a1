"""From the members' votes to entities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from spacy_nerstack.kernels.bounds import check_table
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.lattice.build import build
from spacy_nerstack.lattice.candidates import Candidates, prune
from spacy_nerstack.lattice.paths import posterior
from spacy_nerstack.lattice.spans import Spans, likely_spans
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.folds import split_evenly
from spacy_nerstack.sequences.tagsets import iob_tagset
from spacy_nerstack.stacking.chain import chain_scores
from spacy_nerstack.stacking.rows import Database, Voter, gather, name_columns
from spacy_nerstack.stacking.search import MAX_COLUMNS
from spacy_nerstack.stacking.table import DecisionTable, choose_columns

_MARGIN, _MAX_CANDIDATES = 6.0, 10  # Which of a token's tags enter the lattice.
_CALIBRATION_FOLDS = 4


@dataclass(frozen=True)
class StackerConfig:
    """The settings of a stacker.

    back_off: See DecisionTable.
    legal_paths: The classes are BILOU tags, weighed over all legal sequences. Otherwise they are
        IOB tags, and each token takes its likeliest.
    """

    back_off: float
    legal_paths: bool

    def __post_init__(self) -> None:
        if not 0 <= self.back_off < np.inf:
            raise ValueError(f"back_off is {self.back_off}. Give a number of rows, or 0 for none.")

    def class_names(self, labels: Sequence[str]) -> list[str]:
        return bilou.tag_names(labels) if self.legal_paths else iob_tagset(labels).names

    def classes(self, tags: np.ndarray) -> np.ndarray:
        """The class for each BILOU tag. -1 stays."""
        if self.legal_paths:
            return tags
        labels, positions = np.divmod(tags - 1, 4)
        inside = (positions == bilou.INSIDE) | (positions == bilou.LAST)
        return np.where(tags > bilou.OUTSIDE, 1 + 2 * labels + inside, tags)


class Stacker:
    def __init__(
        self,
        config: StackerConfig,
        labels: Sequence[str],
        voters: Sequence[Voter],
        columns: np.ndarray,
        database: Database,
    ) -> None:
        self.config, self.labels, self.voters = config, tuple(labels), list(voters)
        self.columns = columns
        self.table = DecisionTable(database, len(config.class_names(labels)), config.back_off)

    @classmethod
    def fit(
        cls,
        config: StackerConfig,
        labels: Sequence[str],
        voters: Sequence[Voter],
        votes: np.ndarray,
        sentences: np.ndarray,
        tags: np.ndarray,
    ) -> "Stacker":
        """Learn from the tokens whose BILOU tag is not -1."""
        rows = gather(votes, sentences, np.arange(3 * len(voters), dtype=np.int32))
        classes = config.classes(tags)
        columns = choose_columns(Database.of(rows, classes), config.back_off)
        database = Database.of(gather(votes, sentences, columns), classes)
        return cls(config, labels, voters, columns, database)

    def spans(self, votes: np.ndarray, batch: Batch, allowed: bilou.Allowed) -> Spans:
        """The likely entities."""
        if len(votes) != len(self.voters):
            raise ValueError(f"The table has {len(self.voters)} members, but {len(votes)} voted.")
        rules = self.table.rules(gather(votes, batch.sentences, self.columns))
        # Few rules fire, so each is weighed once for each set of allowed tags that it meets.
        n_sets = len(allowed.bonus)
        cases = KeyIndex(capacity=len(rules) // 8 + 32)
        case_ids = cases.add(1 + rules.astype(np.int64) * n_sets + allowed.sets)
        rules, sets = np.divmod(cases.keys - 1, n_sets)
        chances = self.table.counts.probabilities(rules.astype(np.int32))
        if not self.config.legal_paths:
            return self._token_by_token(chances, case_ids, batch, allowed)
        allowed = bilou.Allowed(sets.astype(np.int32), allowed.bonus)
        kept = prune(chain_scores(chances), allowed, margin=_MARGIN, limit=_MAX_CANDIDATES)
        candidates = Candidates(*[array.take(case_ids, axis=0) for array in kept])
        lattice = build(batch.segments, candidates)
        return likely_spans(lattice, posterior(lattice))

    def _token_by_token(
        self, chances: np.ndarray, case_ids: np.ndarray, batch: Batch, allowed: bilou.Allowed
    ) -> Spans:
        """An entity is as likely as its least likely tag."""
        is_free = np.isfinite(allowed.bonus).all(axis=1)[allowed.sets]
        classes = chances.argmax(axis=1)[case_ids] * is_free
        bounds = iob_tagset(self.labels).entities(classes, batch.segments)
        tokens, owners = bilou.span_tokens(bounds[:, 0], bounds[:, 1])
        probabilities = np.ones(len(bounds))
        np.minimum.at(probabilities, owners, chances.max(axis=1)[case_ids[tokens]])
        return Spans(bounds, probabilities)

    def spans_out_of_fold(self, votes: np.ndarray, batch: Batch, tags: np.ndarray) -> Spans:
        """As `spans` on the training corpus, by tables filled without each stretch of it."""
        rows, found = gather(votes, batch.sentences, self.columns), []
        n_tags = bilou.count_tags(len(self.labels))
        for first, last in pairwise(split_evenly(batch.sentences, _CALIBRATION_FOLDS)):
            start, end = batch.sentences[first], batch.sentences[last]
            classes = self.config.classes(tags).copy()
            classes[start:end] = -1
            stacker = self
            if classes.max() >= 0:
                database = Database.of(rows, classes)
                stacker = Stacker(self.config, self.labels, self.voters, self.columns, database)
            bounds = batch.sentences[first : last + 1] - start
            fold = Batch(batch.words, batch.word_ids[start:end], bounds, bounds, bounds)
            allowed = bilou.allow_any(len(fold), n_tags)
            spans = stacker.spans(votes[:, start:end].copy(), fold, allowed)
            found.append(Spans(spans.bounds + np.array([start, start, 0]), spans.probabilities))
        return Spans(*map(np.concatenate, zip(*found, strict=True)))

    def get_state(self) -> dict[str, Any]:
        return {
            "back_off": float(self.config.back_off),
            "legal_paths": self.config.legal_paths,
            "labels": list(self.labels),
            "voters": [voter._asdict() for voter in self.voters],
            "columns": self.columns.tolist(),
            "rules": np.column_stack(self.table.database).astype(np.int32),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Stacker":
        config = StackerConfig(state["back_off"], state["legal_paths"])
        labels, rules = state["labels"], state["rules"]
        bilou.count_tags(len(labels))
        voters = [Voter(**voter) for voter in state["voters"]]
        named, columns = name_columns(voters), state["columns"]
        if len(columns) > MAX_COLUMNS or not all(0 <= column < len(named) for column in columns):
            raise ValueError("its table has columns that no member fills")
        sizes = [len(named[column].values) for column in columns]
        highs = [*sizes, len(config.class_names(labels)), np.iinfo(np.int32).max]
        check_table(rules, [0] * len(columns) + [0, 1], highs)
        database = Database(rules[:, :-2].astype(np.int16, order="C"), rules[:, -2], rules[:, -1])
        return cls(config, labels, voters, np.array(columns, np.int32), database)
