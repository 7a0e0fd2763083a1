"""What all factories share. Every `spacy.load` imports this, so it stays light."""

from collections.abc import Callable
from typing import Any

from spacy.util import registry

from spacy_nerstack.doc_io import lexemes, saved_strings, scoring  # noqa: F401 (registers callbacks)

Scorer = Callable[..., dict[str, Any]]
ENTITY_SCORE_WEIGHTS = {
    "ents_f": 1.0,
    "ents_p": 0.0,
    "ents_r": 0.0,
    "ents_per_type": None,
    "ents_unreachable": None,
}
# The arguments of DocWriter.
OUTPUT_SETTINGS = {
    "overwrite": False,
    "threshold": 0.0,
    "cutoff": None,
    "spans_key": None,
    "alternatives_key": None,
}


@registry.scorers("spacy-nerstack.EntityScorer.v1")
def make_entity_scorer() -> Scorer:
    return scoring.score_entities


@registry.scorers("spacy-nerstack.JointScorer.v1")
def make_joint_scorer() -> Scorer:
    return scoring.score_entities_and_tags
