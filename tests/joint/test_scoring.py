import numpy as np
import pytest
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_docs, read_examples
from spacy_nerstack.features.attributes import Attributes, Resources
from spacy_nerstack.features.families import ENTITY_FAMILIES, choose_templates
from spacy_nerstack.features.templates import attribute_names, fire, make_plans
from spacy_nerstack.joint.emissions import Chain, row_width, tag_columns
from spacy_nerstack.joint.scoring import find_candidates
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences import bilou


@pytest.mark.parametrize(("n_tags", "shared"), [(5, False), (41, False), (300, True)])
def test_scores_are_plain_sums_over_each_tokens_features(sample, n_tags, shared):
    templates = choose_templates(ENTITY_FAMILIES, None, [], [])
    resources = Resources.count(*read_examples(Example(doc, doc) for doc in sample["train"]))
    attributes, (first, second, third) = (
        Attributes(attribute_names(templates), resources),
        sample["dev"][:3],
    )
    batch = read_docs([first, Doc(second.vocab, [token.lower_ for token in second]), third]).batch
    values = attributes.of_batch(batch, None)
    assert values.caseless.tolist() == [False, True, False]
    plans = [make_plans(templates, attributes, caseless=flag).whole for flag in (False, True)]
    features = [
        fire(plans[caseless], values.flat, values.windows[t : t + 1]).keys.tolist()
        for t, caseless in enumerate(batch.spread(values.caseless).tolist())
    ]

    random, columns = np.random.default_rng(0), tag_columns(n_tags, shared=shared)
    known = np.unique(np.concatenate(features))[::2].copy()
    weights = random.integers(-127, 128, (len(known), row_width(columns)), np.int8)
    chain = Chain(templates, attributes, columns, KeyIndex(known), weights, 0.5)
    allowed = bilou.allow_any(len(batch), n_tags)
    found = find_candidates(chain, batch, values, allowed, margin=np.inf, limit=n_tags)

    rows = dict(zip(known.tolist(), np.pad(weights / 2, ((0, 0), (1, 0))), strict=True))
    sums = np.array([sum(rows[key] for key in keys if key in rows) for keys in features])
    assert (found.tags == np.arange(n_tags)).all()
    assert (found.scores == sums[:, columns].sum(axis=2)).all()
