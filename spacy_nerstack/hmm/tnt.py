"""One TnT tagger (Brants 2000): a second-order HMM with a model of unknown words."""

import numpy as np

from spacy_nerstack.hmm.counts import TnTCounts
from spacy_nerstack.hmm.lexicon import build_lexicon
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.transitions import interpolate
from spacy_nerstack.hmm.viterbi import best_tags
from spacy_nerstack.kernels.count_tree import Tree
from spacy_nerstack.sequences.tagsets import TagSet

_SHARE_BEAM = 50  # Transitions overturn long odds, so a word keeps tags well beyond the beam.


class TnT:
    def __init__(
        self, counts: TnTCounts, tree: Tree, tagset: TagSet, transformation: Transformation
    ) -> None:
        self.counts, self.backwards = counts, transformation.backwards
        self.state_tags = counts.states[:, 0].copy()
        self.transitions = interpolate(counts.trigrams, len(counts.states))
        self.lexicon = build_lexicon(counts, tree, tagset, transformation)

    def tag(
        self,
        nodes: np.ndarray,
        observations: np.ndarray,
        sentences: np.ndarray,
        beam: float,
        out: np.ndarray,
    ) -> None:
        """Write the tags of these sentences to `out`. `nodes` places each path in the tree."""
        best_tags(
            observations,
            sentences,
            self.lexicon.shares(nodes, 1 / (beam * _SHARE_BEAM)),
            self.transitions,
            self.state_tags,
            floor=1 / beam,
            backwards=self.backwards,
            out=out,
        )
