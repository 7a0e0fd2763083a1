"""One TnT tagger (Brants 2000): a second-order HMM with a model of unknown words."""

import numpy as np

from spacy_nerstack.hmm.counts import TnTCounts
from spacy_nerstack.hmm.lexicon import build_lexicon
from spacy_nerstack.hmm.transformation import Transformation
from spacy_nerstack.hmm.transitions import interpolate
from spacy_nerstack.hmm.viterbi import write_best_tags
from spacy_nerstack.kernels.count_tree import Tree

# Transitions overturn long odds, so a word keeps states this many times beyond the beam.
_EMISSION_BEAM = 50


class TnT:
    def __init__(
        self, counts: TnTCounts, tree: Tree, tag_labels: np.ndarray, transformation: Transformation
    ) -> None:
        """`tag_labels` is as `TagSet.labels`."""
        self.counts, self.backwards = counts, transformation.backwards
        self.state_tags = counts.states[:, 0].copy()
        self.transitions = interpolate(counts.trigrams, len(counts.states))
        self.lexicon = build_lexicon(counts, tree, tag_labels, transformation)

    def tag(
        self, nodes: np.ndarray, path_ids: np.ndarray, sentences: np.ndarray, beam: float
    ) -> np.ndarray:
        """The int16 tag of each token, whose word is at nodes[path_ids[token]] in the tree."""
        emissions = self.lexicon.distributions(nodes, 1 / (beam * _EMISSION_BEAM))
        model = emissions, self.transitions, self.state_tags
        tags = np.empty(len(path_ids), np.int16)
        write_best_tags(path_ids, sentences, *model, 1 / beam, self.backwards, tags)
        return tags
