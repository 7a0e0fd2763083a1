import numpy as np
import pytest

from spacy_nerstack.lattice.build import build
from spacy_nerstack.lattice.candidates import prune
from spacy_nerstack.lattice.paths import posterior
from spacy_nerstack.lattice.spans import likely_spans
from spacy_nerstack.sequences import bilou
from spacy_nerstack.stacking.chain import chain_scores


@pytest.mark.parametrize("length", [1, 2, 5])
def test_token_marginals_give_back_the_chances_of_whole_entities(length):
    truth = {(0, length, 0): 0.6, (0, length, 1): 0.3}
    chances = np.zeros((length, 9), np.float32)
    chances[:, bilou.OUTSIDE] = 0.1
    for span, chance in truth.items():
        chances[range(length), bilou.encode(np.array([span]), length)] = chance
    candidates = prune(chain_scores(chances), bilou.allow_any(length, 9), margin=20, limit=9)
    lattice = build(np.array([0, length]), candidates)
    bounds, probabilities = likely_spans(lattice, posterior(lattice))
    found = dict(zip(map(tuple, bounds.tolist()), probabilities, strict=True))
    assert found == pytest.approx(truth, abs=0.04)
