"""Several TnT taggers, each trained on its own transformation of one corpus.

The stacker combines their votes. `storage.ensemble` saves them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features.numbers import NumberMask, mask_numbers
from spacy_nerstack.hmm.annotation import certain_tags
from spacy_nerstack.hmm.counts import MemberCorpus, count
from spacy_nerstack.hmm.tnt import TnT
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.truecaser import Truecaser
from spacy_nerstack.hmm.word_paths import PathConfig, SpeltWords, WordLookups, build_tree
from spacy_nerstack.kernels.count_tree import Tree
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.documents import MIN_DOCUMENTS, common_texts, number_documents
from spacy_nerstack.sequences.folds import select_sentences, split_folds
from spacy_nerstack.sequences.tagsets import MemberTags, TagSet, retag

MAX_TAGS = 4094


class Member(NamedTuple):
    name: str
    tagset: TagSet
    path_config: PathConfig
    tagger: TnT


@dataclass(frozen=True)
class EnsembleConfig:
    """The settings of an ensemble.

    members: Each member's transformation, by name.
    beam: Paths that are this many times less likely than the best are dropped.
    train_share: The members learn from this first share of the sentences.
    """

    members: Mapping[str, Transformation]
    beam: float = 1000.0
    train_share: float = 1.0

    def __post_init__(self) -> None:
        if not self.beam > 1:
            raise ValueError(f"beam is {self.beam}. Give a ratio above 1, such as 1000.")
        if not 0 < self.train_share <= 1:
            raise ValueError(f"train_share is {self.train_share}. Give a share above 0, up to 1.")

    @property
    def path_configs(self) -> list[PathConfig]:
        """One for each tree of words, in the order of the first members that use them."""
        return list(dict.fromkeys(map(PathConfig.of, self.members.values())))

    def expand(self, labels: Sequence[str]) -> Iterator[tuple[str, Transformation, str | None]]:
        """Each member's name and transformation and, with `per_label`, its one label."""
        for name, transformation in self.members.items():
            if transformation.per_label:
                yield from ((f"{name}:{label}", transformation, label) for label in labels)
            else:
                yield name, transformation, None

    def first_unseen(self, batch: Batch) -> int:
        """The first token that `train_share` keeps from the members (the paper's train-S)."""
        return int(batch.sentences[max(1, round(self.train_share * (len(batch.sentences) - 1)))])


@dataclass
class Ensemble:
    config: EnsembleConfig
    labels: tuple[str, ...]
    number_mask: NumberMask | None
    lookups: WordLookups
    trees: dict[PathConfig, Tree]
    members: list[Member]
    truecaser: Truecaser | None

    @classmethod
    def fit(
        cls,
        config: EnsembleConfig,
        batch: Batch,
        gold: Gold,
        word_lists: Mapping[str, Sequence[str]],
        *,
        min_documents: int = MIN_DOCUMENTS,
        restore_case: bool = False,
    ) -> Ensemble:
        """Count a corpus. No number, affix or tag name from fewer than `min_documents` is kept."""
        if min_documents < 1:
            raise ValueError(f"min_documents is {min_documents}. Give 1 or more.")
        documents = number_documents(batch, gold.documents)
        mask = NumberMask.fit(batch, documents, min_documents) if min_documents > 1 else None
        gold_tags, unseen = certain_tags(batch, gold), slice(config.first_unseen(batch), None)
        spellings, batch = batch.words, mask_numbers(batch, mask)
        words = SpeltWords(batch.words, WordLookups.of(batch.words, word_lists), spellings)
        if gold_tags[: unseen.start].max() < 0:
            raise ValueError(
                f"With train_share = {config.train_share} the members get no annotated token. "
                "Raise it."
            )
        ensemble = cls(config, gold.labels, mask, words.lookups, {}, [], None)
        for path_config in config.path_configs:
            paths, path_ids = words.paths(path_config), path_config.path_ids(batch)
            ensemble.trees[path_config] = build_tree(paths, path_ids, documents, min_documents)

        def common_names(member: int, names: list[str], tags: np.ndarray) -> set[str]:
            return common_texts(names, tags, documents, min_documents)

        corpora = ensemble._corpora(batch, gold_tags, words, common_names)
        for name, transformation, corpus, own in corpora:
            counts = count(corpus, _without(own.tags, unseen), transformation).sorted()
            tagger = TnT(counts, corpus.tree, own.tagset.labels, transformation)
            ensemble.members.append(Member(name, own.tagset, PathConfig.of(transformation), tagger))
        if restore_case:
            tags = _without(gold_tags, unseen)
            ensemble.truecaser = Truecaser.fit(batch, tags, words, documents, min_documents)
        return ensemble

    def vote(self, batch: Batch) -> np.ndarray:
        """Each member's tag for each token, as int16 [members, tokens]."""
        batch, words = self._read(batch)
        if self.truecaser:
            batch, words = self.truecaser.restore(batch, words)
        inputs = {
            config: (words.nodes(config, tree), config.path_ids(batch), batch.sentences)
            for config, tree in self.trees.items()
        }
        beam = self.config.beam
        return np.array([tagger.tag(*inputs[config], beam) for *_, config, tagger in self.members])

    def vote_out_of_fold(self, batch: Batch, gold: Gold, n_folds: int) -> np.ndarray:
        """As `vote` on the training corpus, by members refitted without each fold of it.

        The entities of a label that only one fold has get the votes of the full members. Otherwise
        no member would ever be right about that label, and a stacker could not give it.
        """
        votes = np.empty((len(self.members), len(batch)), np.int16)
        folds = [select_sentences(batch.sentences, mask) for mask in split_folds(batch, n_folds)]
        gold_tags, (masked, words) = certain_tags(batch, gold), self._read(batch)
        corpora = self._corpora(masked, gold_tags, words, self._fitted_names)
        for member, (_, transformation, corpus, own), out in zip(
            self.members, corpora, votes, strict=True
        ):
            for tokens, sentences in folds:
                tags, tagger = _without(own.tags, tokens), member.tagger
                if tags.max() >= 0:  # One annotated sentence has no other fold to learn from.
                    counts = count(corpus, tags, transformation)
                    tagger = TnT(counts, corpus.tree, own.tagset.labels, transformation)
                path_ids = corpus.path_ids[tokens]
                out[tokens] = tagger.tag(corpus.leaves, path_ids, sentences, self.config.beam)
        labels = bilou.label_of(gold_tags)
        folds_by_label = Counter(
            k for tokens, _ in folds for k in np.unique(labels[tokens]) if k >= 0
        )
        if confined := [label for label, n in folds_by_label.items() if n == 1]:
            np.copyto(votes, self.vote(batch), where=np.isin(labels, confined))
        return votes

    def _read(self, batch: Batch) -> tuple[Batch, SpeltWords]:
        masked = mask_numbers(batch, self.number_mask)
        return masked, SpeltWords(masked.words, self.lookups, batch.words)

    def _fitted_names(self, member: int, names: list[str], tags: np.ndarray) -> set[str]:
        """The tag names that fitting showed, so that tags are numbered as they were then."""
        return set(self.members[member].tagset.names)

    def _corpora(
        self,
        batch: Batch,
        gold_tags: np.ndarray,
        words: SpeltWords,
        shown_names: Callable[[int, list[str], np.ndarray], set[str]],
    ) -> Iterator[tuple[str, Transformation, MemberCorpus, MemberTags]]:
        """Each member's name, transformation, words and tags. Members that agree share the work."""
        corpora = {
            config: MemberCorpus.of(batch, gold_tags, words, config, tree)
            for config, tree in self.trees.items()
        }
        tags: dict[tuple[Any, ...], MemberTags] = {}
        for member, (name, transformation, focus) in enumerate(self.config.expand(self.labels)):
            key = transformation.scheme, transformation.tags, focus
            if key not in tags:
                tags[key] = retag(
                    batch,
                    gold_tags,
                    self.labels,
                    scheme=transformation.scheme,
                    focus=focus,
                    rewrite=transformation.tags,
                    shown_names=partial(shown_names, member),
                )
            if len(tags[key].tagset.names) > MAX_TAGS:
                raise ValueError(
                    f"The member {name!r} has {len(tags[key].tagset.names)} tags, and the limit "
                    f"is {MAX_TAGS}. Use a transformation with fewer."
                )
            yield name, transformation, corpora[PathConfig.of(transformation)], tags[key]


def _without(tags: np.ndarray, tokens: np.ndarray | slice) -> np.ndarray:
    """A copy in which these tokens' tags are unknown."""
    tags = tags.copy()
    tags[tokens] = -1
    return tags
