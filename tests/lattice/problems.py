import numpy as np

from spacy_nerstack.lattice.candidates import Candidates
from spacy_nerstack.sequences import bilou


def every_tag(scores, first=0):
    """Candidates with nothing pruned."""
    n_tokens, n_tags = scores.shape
    tags = np.tile(np.arange(first, n_tags, dtype=np.int16), (n_tokens, 1))
    return Candidates(np.full(n_tokens, n_tags - first, np.int32), tags, scores[:, first:].copy())


def hidden_entity(length, n_labels, lead):
    """Each token by itself prefers O and every other label to the right one, by `lead`."""
    label = n_labels - 1
    right = bilou.encode(np.array([[0, length, label]]), length)
    scores = np.zeros((length, 1 + 4 * n_labels), "f")
    scores[:, -4:] = -lead
    transitions = np.zeros((scores.shape[1],) * 2, "f")
    transitions[[0, *right[:-1]], right] = lead + 15
    transitions[:, 1:-4] = -15
    return scores, transitions, right
