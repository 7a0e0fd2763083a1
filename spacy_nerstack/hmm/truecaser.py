"""Gives a Doc that is all in lower case or all in capitals its usual case, before members vote.

The truecaser is one more TnT, which reads words without case. Its tag for a token is the token's
case together with its place in an entity, since names are what capitals mostly mark.
"""

from dataclasses import replace

import numpy as np

from spacy_nerstack.hmm.counts import MemberCorpus, TnTCounts, count
from spacy_nerstack.hmm.tnt import TnT
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.word_paths import PathConfig, SpeltWords, build_tree
from spacy_nerstack.kernels.count_tree import Tree
from spacy_nerstack.kernels.jit import kernel
from spacy_nerstack.kernels.unicode import LOWER, UNCASED, UPPER, Letters
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.sequences.folds import select_sentences
from spacy_nerstack.sequences.tagsets import NO_ENTITY

# The next three are part of the saved format.
_CASES = (str.lower, str.capitalize, str.upper, str.title)
# Tag t is the case t % len(_CASES), and the BILOU tag t // len(_CASES) as if of one label.
N_TAGS = len(_CASES) * bilou.count_tags(1)
_TRANSFORMATION = Transformation(
    word_class="caseless",
    listed=True,
    affix_length=4,
    lexicalised=50,
    smoothing=0.7,
    affix_smoothing=10.0,
    sharing=1.5,
)
_BEAM = 200.0

_MIXED, _ALL_LOWER, _ALL_UPPER, _TOO_FEW = range(4)  # How a stretch of text is written.
_MIN_WORDS = 2  # One word in capitals may be an acronym.
# Members that saw this share of their entities in sentences of one case can read that case.
_FAMILIAR_SHARE = 0.2


class Truecaser:
    def __init__(self, tree: Tree, counts: TnTCounts, lower_case: bool, capitals: bool) -> None:
        """`lower_case` and `capitals` say which kinds of Doc are restored."""
        self.tree, self.lower_case, self.capitals = tree, lower_case, capitals
        # `sharing` lets a word move within an entity, in the case that it was seen in.
        positions, cases = np.divmod(np.arange(N_TAGS), len(_CASES))
        tag_labels = np.where(positions == bilou.OUTSIDE, NO_ENTITY, cases)
        self.tagger = TnT(counts, tree, tag_labels, _TRANSFORMATION)

    @classmethod
    def fit(
        cls,
        batch: Batch,
        gold_tags: np.ndarray,
        words: SpeltWords,
        documents: np.ndarray,
        min_documents: int,
    ) -> Truecaser:
        config, inside = PathConfig.of(_TRANSFORMATION), gold_tags > bilou.OUTSIDE
        tree = build_tree(words.paths(config), batch.word_ids, documents, min_documents)
        cases = np.fromiter(map(_case_of, batch.words), np.int32)[batch.word_ids]
        positions = np.where(inside, bilou.tag_of(0, bilou.position_of(gold_tags)), bilou.OUTSIDE)
        tags = np.where(gold_tags < 0, -1, positions * len(_CASES) + cases)
        counts = count(
            MemberCorpus.of(batch, gold_tags, words, config, tree), tags, _TRANSFORMATION
        )

        styles = _styles(words, batch, batch.sentences).repeat(np.diff(batch.sentences))
        is_rare = np.bincount(styles, inside, _TOO_FEW) < _FAMILIAR_SHARE * inside.sum()
        return cls(tree, counts.sorted(), bool(is_rare[_ALL_LOWER]), bool(is_rare[_ALL_UPPER]))

    def restore(self, batch: Batch, words: SpeltWords) -> tuple[Batch, SpeltWords]:
        """The batch with other words in its Docs of one case, and all its words."""
        styles = _styles(words, batch, batch.docs)
        if not np.count_nonzero(styles):
            return batch, words
        wanted = np.array([False, self.lower_case, self.capitals, False])[styles]
        if not wanted.any():
            return batch, words
        mask = batch.spread(wanted)[batch.sentences[:-1]]
        tokens, sentences = select_sentences(batch.sentences, mask)
        nodes = self.tree.deepest(words.paths(PathConfig.of(_TRANSFORMATION)))
        word_ids = batch.word_ids.copy()
        cases = self.tagger.tag(nodes, word_ids[tokens], sentences, _BEAM) % len(_CASES)
        # Strings are made once for each pair of a word and a case.
        pairs, pair_ids = np.unique(word_ids[tokens] * len(_CASES) + cases, return_inverse=True)
        numbers, cases = (column.tolist() for column in np.divmod(pairs, len(_CASES)))
        restored = [_CASES[case](batch.words[k]) for k, case in zip(numbers, cases, strict=True)]
        word_ids[tokens] = len(batch.words) + pair_ids
        batch = replace(batch, words=[*batch.words, *restored], word_ids=word_ids)
        spellings = [*words.spellings, *map(words.spellings.__getitem__, numbers)]
        return batch, SpeltWords(batch.words, words.lookups, spellings)


def _case_of(word: str) -> int:
    """The word's place in _CASES. One such as "McCoy" or "iPod" goes by its first letter."""
    for case, rewrite in enumerate(_CASES):
        if rewrite(word) == word:
            return case
    return int(word[0].isupper())


def _styles(words: SpeltWords, batch: Batch, offsets: np.ndarray) -> np.ndarray:
    """How each stretch of tokens between two `offsets` is written."""
    styles = np.empty(len(offsets) - 1, np.int64)
    _write_styles(words.letters, batch.word_ids, offsets, styles)
    return styles


@kernel
def _write_styles(
    letters: Letters, word_ids: np.ndarray, offsets: np.ndarray, styles: np.ndarray
) -> None:
    for i in range(len(styles)):
        n_lower = n_upper = n_uncased = 0
        for token in range(offsets[i], offsets[i + 1]):
            has_lower = has_upper = has_uncased = False
            for k in range(letters.offsets[word_ids[token]], letters.offsets[word_ids[token] + 1]):
                has_lower |= letters.classes[k] == LOWER
                has_upper |= letters.classes[k] == UPPER
                has_uncased |= letters.classes[k] == UNCASED
            n_lower, n_upper = n_lower + has_lower, n_upper + has_upper
            n_uncased += has_uncased
            if n_lower and n_upper:
                break
        if n_lower and n_upper:
            styles[i] = _MIXED
        elif n_lower + n_upper < max(_MIN_WORDS, n_uncased):  # Such as Chinese with an acronym.
            styles[i] = _TOO_FEW
        else:
            styles[i] = _ALL_LOWER if n_lower else _ALL_UPPER
