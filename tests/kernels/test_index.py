import pickle

import numpy as np

from spacy_nerstack.kernels.index import KeyIndex


def test_index_agrees_with_a_dict_as_it_grows():
    keys = np.random.default_rng(0).integers(-3000, 3000, 20_000) << 40
    index, oracle = KeyIndex(), {}
    expected = [oracle.setdefault(key, len(oracle)) if key else -1 for key in keys.tolist()]
    assert index.add(keys).tolist() == expected
    assert index.keys.tolist() == list(oracle)
    restored = pickle.loads(pickle.dumps(index))
    assert restored.find(keys).tolist() == expected
    assert (restored.find(keys + 1) == -1).all()
