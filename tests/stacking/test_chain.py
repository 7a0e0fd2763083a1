import numpy as np
import pytest

from spacy_nerstack.lattice.entity_chain import EntityChain
from spacy_nerstack.lattice.spans import chain_spans
from spacy_nerstack.sequences import bilou
from spacy_nerstack.stacking.chain import chain_scores


@pytest.mark.parametrize("length", [1, 2, 5])
def test_token_marginals_give_back_the_chances_of_whole_entities(length):
    truth = {(0, length, 0): 0.6, (0, length, 1): 0.3}
    chances = np.zeros((length, 9), np.float32)
    chances[:, bilou.OUTSIDE] = 0.1
    for span, chance in truth.items():
        chances[range(length), bilou.encode(np.array([span]), length)] = chance
    chain, allowed = EntityChain.of(np.zeros((9, 9), "f")), bilou.allow_any(length, 9)
    scores, segments = chain_scores(chances), np.array([0, length])
    bounds, probabilities, _ = chain_spans(chain, scores, allowed, segments, 0.01)
    found = dict(zip(map(tuple, bounds.tolist()), probabilities, strict=True))
    assert found == pytest.approx(truth, abs=0.04)
