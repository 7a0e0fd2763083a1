"""Several TnT taggers, each trained on its own transformation of one corpus."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.hmm.annotation import certain_tags
from spacy_nerstack.hmm.counts import MemberCorpus, TnTCounts, count
from spacy_nerstack.hmm.tnt import TnT
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.word_paths import PathConfig, SpeltWords, WordLookups
from spacy_nerstack.kernels.bounds import check_table
from spacy_nerstack.kernels.count_tree import Tree
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.folds import split_evenly
from spacy_nerstack.sequences.tagsets import NO_ENTITY, MemberTags, TagSet, next_to_entity, retag

MAX_TAGS = 4094


class Member(NamedTuple):
    name: str
    tagset: TagSet
    path_config: PathConfig
    tagger: TnT


@dataclass(frozen=True)
class EnsembleConfig:
    """The settings of an ensemble."""

    members: Mapping[str, Transformation]
    beam: float = 1000.0
    train_share: float = 1.0

    def __post_init__(self) -> None:
        if not self.beam > 1:
            raise ValueError(f"beam is {self.beam}. Give a ratio above 1, such as 1000.")
        if not 0 < self.train_share <= 1:
            raise ValueError(f"train_share is {self.train_share}. Give a share above 0, up to 1.")

    def expand(self, labels: Sequence[str]) -> Iterator[tuple[str, Transformation, str | None]]:
        """Each member's name and transformation, and the one label that it tells apart, if so."""
        for name, transformation in self.members.items():
            if transformation.per_label:
                yield from ((f"{name}:{label}", transformation, label) for label in labels)
            else:
                yield name, transformation, None

    def first_unseen(self, batch: Batch) -> int:
        """The token at which the training corpus passes from train-T to train-S."""
        return int(batch.sentences[max(1, round(self.train_share * (len(batch.sentences) - 1)))])


class Ensemble:
    def __init__(
        self,
        config: EnsembleConfig,
        labels: Sequence[str],
        words: Sequence[str],
        word_lists: Mapping[str, Sequence[str]],
    ) -> None:
        """An ensemble without members yet; see `fit` and `from_state`."""
        self.config, self.labels, self.words = config, tuple(labels), list(words)
        self.word_lists = {name: list(entries) for name, entries in word_lists.items()}
        self.members: list[Member] = []
        self._lookups = WordLookups.of(words, word_lists)
        spelt = SpeltWords(words, self._lookups)
        self._capitalised = spelt.capitalised()
        path_configs = dict.fromkeys(map(PathConfig.of, config.members.values()))
        self._trees = {path_config: Tree(spelt.paths(path_config)) for path_config in path_configs}

    @classmethod
    def fit(
        cls,
        config: EnsembleConfig,
        batch: Batch,
        gold: Gold,
        word_lists: Mapping[str, Sequence[str]],
    ) -> "Ensemble":
        ensemble = cls(config, gold.labels, batch.words, word_lists)
        first_unseen = config.first_unseen(batch)
        for name, transformation, text, tagged in ensemble._corpora(batch, gold):
            tagger = _fit_without(slice(first_unseen, None), text, tagged, transformation)
            if tagger is None:
                raise ValueError(
                    f"With train_share = {config.train_share} the members get no annotated token. "
                    "Raise it."
                )
            ensemble.members.append(
                Member(name, tagged.tagset, PathConfig.of(transformation), tagger)
            )
        return ensemble

    def vote(self, batch: Batch) -> np.ndarray:
        """Each member's tag for each token, as int16 [members, tokens]."""
        words = SpeltWords(batch.words, self._lookups)
        seen = {
            path_config: (tree.deepest(words.paths(path_config)), path_config.observe(batch))
            for path_config, tree in self._trees.items()
        }
        votes = np.empty((len(self.members), len(batch)), np.int16)
        for member, out in zip(self.members, votes, strict=True):
            member.tagger.tag(*seen[member.path_config], batch.sentences, self.config.beam, out)
        return votes

    def vote_out_of_fold(self, batch: Batch, gold: Gold, n_folds: int) -> np.ndarray:
        """As `vote` on the training corpus, by members refitted without each stretch of it.

        Folds are contiguous, since a name that recurs within a text must be as new to the members
        as it will be in use.
        """
        votes = np.empty((len(self.members), len(batch)), np.int16)
        corpora = self._corpora(batch, gold)
        for member, (_, transformation, text, tagged), out in zip(
            self.members, corpora, votes, strict=True
        ):
            for first, last in pairwise(split_evenly(batch.sentences, n_folds)):
                sentences = batch.sentences[first : last + 1]
                fold = slice(sentences[0], sentences[-1])
                # A corpus of one annotated sentence has no other fold to learn from.
                tagger = _fit_without(fold, text, tagged, transformation) or member.tagger
                tagger.tag(text.tree.leaves, text.observations, sentences, self.config.beam, out)
        return votes

    def _corpora(
        self, batch: Batch, gold: Gold
    ) -> Iterator[tuple[str, Transformation, MemberCorpus, MemberTags]]:
        gold_tags = certain_tags(batch, gold)
        near_entity = (gold_tags > 0) | (next_to_entity(gold_tags, batch.sentences) > 0)
        tagged: dict[tuple[Any, ...], MemberTags] = {}
        for name, transformation, focus in self.config.expand(self.labels):
            path_config = PathConfig.of(transformation)
            capitalised = self._capitalised & (path_config.word_class != "caseless")
            text = MemberCorpus(
                self._trees[path_config],
                path_config.observe(batch),
                np.tile(capitalised, path_config.n_forms),
                batch.sentences,
                near_entity,
            )
            scheme, rewrite = transformation.scheme, transformation.tags
            key = scheme, rewrite, focus
            if key not in tagged:
                tagged[key] = retag(
                    batch, gold_tags, self.labels, scheme=scheme, focus=focus, rewrite=rewrite
                )
            if len(tagged[key].tagset.names) > MAX_TAGS:
                raise ValueError(
                    f"The member {name!r} has {len(tagged[key].tagset.names)} tags, and the limit "
                    f"is {MAX_TAGS}. Use a transformation with fewer."
                )
            yield name, transformation, text, tagged[key]

    def get_state(self) -> dict[str, Any]:
        members = [
            {
                "name": name,
                "tags": tagset.names,
                "meanings": np.stack([tagset.labels, tagset.opens], axis=1).astype(np.int32),
                **tagger.counts._asdict(),
            }
            for name, tagset, _, tagger in self.members
        ]
        return {
            "labels": list(self.labels),
            "words": self.words,
            "word_lists": self.word_lists,
            "members": members,
        }

    @classmethod
    def from_state(cls, config: EnsembleConfig, state: Mapping[str, Any]) -> "Ensemble":
        labels, words = state["labels"], state["words"]
        bilou.count_tags(len(labels))
        if not words or not all(words):
            raise ValueError("it has an empty word")
        expected = list(config.expand(labels))
        names = [saved["name"] for saved in state["members"]]
        if names != [name for name, _, _ in expected]:
            raise ValueError(f"it was trained with the members {names}, which the config has not")
        ensemble = cls(config, labels, words, state["word_lists"])
        for (name, transformation, _), saved in zip(expected, state["members"], strict=True):
            path_config, meanings = PathConfig.of(transformation), saved["meanings"]
            tree = ensemble._trees[path_config]
            check_table(meanings, [NO_ENTITY, 0], [len(labels), 2])
            if not len(saved["tags"]) == len(meanings) <= MAX_TAGS:
                raise ValueError(f"the tags of {name!r} do not match their meanings")
            counts = TnTCounts(*(saved[field] for field in TnTCounts._fields))
            counts.check(len(tree.leaves), len(meanings))
            tagset = TagSet(saved["tags"], meanings[:, 0].astype(np.int64), meanings[:, 1] == 1)
            ensemble.members.append(
                Member(name, tagset, path_config, TnT(counts, tree, tagset, transformation))
            )
        return ensemble


def _fit_without(
    left_out: slice, text: MemberCorpus, tagged: MemberTags, transformation: Transformation
) -> TnT | None:
    tags = tagged.tags.copy()
    tags[left_out] = -1
    if tags.max() < 0:
        return None
    return TnT(count(text, tags, transformation), text.tree, tagged.tagset, transformation)
