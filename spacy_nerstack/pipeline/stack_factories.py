"""The entry points of the ensemble and the stacker. Every `spacy.load` imports this module."""

from typing import Any

from spacy.language import Language

from spacy_nerstack.hmm.transformation import parse_members
from spacy_nerstack.pipeline import reader, transformations  # noqa: F401 (they register functions)
from spacy_nerstack.pipeline.defaults import ENTITY_SCORE_WEIGHTS, OUTPUT_SETTINGS, Scorer

TRANSFORMATIONS = {
    "identity": "Identity",
    "vocabulary": "VocabularyReduction",
    "positions": "PositionTags",
    "bilou": "BilouTags",
    "per_label": "PerLabel",
    "lexicalised": "LexicalisedTags",
    "shapes": "RareToShapes",
    "smoothed": "Smoothed",
    "prefixes": "Prefixes",
    "caseless": "Caseless",
    "backwards": "Backwards",
    "word_lists": "WordLists",
}
MEMBERS = [
    "suffixes = bilou + lexicalised + smoothed + word_lists",
    "prefixes = bilou + lexicalised + smoothed + word_lists + caseless + prefixes + backwards",
    "words = lexicalised",
    "shapes = lexicalised + shapes + word_lists",
]
_ENTITIES = ["doc.ents", "token.ent_iob", "token.ent_type"]
_SCORER = {"@scorers": "spacy-nerstack.EntityScorer.v1"}


@Language.factory(
    "nerstack_hmm",
    assigns=_ENTITIES,
    default_config={
        "members": MEMBERS,
        "transformations": {
            name: {"@misc": f"spacy-nerstack.{function}.v1"}
            for name, function in TRANSFORMATIONS.items()
        },
        "beam": 200.0,
        "train_share": 1.0,
        "entities_from": None,
        "store_tags": False,
        "overwrite": False,
        "spans_key": None,
        "scorer": _SCORER,
    },
    default_score_weights=ENTITY_SCORE_WEIGHTS,
)
def make_hmm(
    nlp: Language,
    name: str,
    members: list[str],
    transformations: dict[str, Any],  # noqa: F811
    beam: float,
    train_share: float,
    entities_from: str | None,
    store_tags: bool,
    overwrite: bool,
    spans_key: str | None,
    scorer: Scorer | None,
) -> Any:
    from spacy_nerstack.doc_io.doc_writer import DocWriter
    from spacy_nerstack.hmm.ensemble import EnsembleConfig
    from spacy_nerstack.pipeline.hmm import HmmEnsemble

    return HmmEnsemble(
        name,
        EnsembleConfig(parse_members(members, transformations, TRANSFORMATIONS), beam, train_share),
        entities_from=entities_from,
        store_tags=store_tags,
        writer=DocWriter(overwrite, spans_key=spans_key),
        scorer=scorer,
    )


@Language.factory(
    "nerstack_stacker",
    assigns=_ENTITIES,
    default_config={
        "ensemble": "nerstack_hmm",
        "fixed_members": [],
        "rows": "out_of_fold",
        "folds": 8,
        "back_off": 30.0,
        "legal_paths": True,
        "scorer": _SCORER,
        **OUTPUT_SETTINGS,
    },
    default_score_weights=ENTITY_SCORE_WEIGHTS,
)
def make_stacker(
    nlp: Language,
    name: str,
    ensemble: str,
    fixed_members: list[str],
    rows: str,
    folds: int,
    back_off: float,
    legal_paths: bool,
    scorer: Scorer | None,
    overwrite: bool,
    threshold: float,
    cutoff: float | None,
    spans_key: str | None,
    alternatives_key: str | None,
) -> Any:
    from spacy_nerstack.doc_io.doc_writer import DocWriter
    from spacy_nerstack.pipeline.stacker import TableStacker
    from spacy_nerstack.pipeline.stacker_members import MemberPipes
    from spacy_nerstack.stacking.stacker import StackerConfig

    return TableStacker(
        name,
        MemberPipes(nlp, name, ensemble, fixed_members),
        StackerConfig(back_off, legal_paths, rows, folds),
        writer=DocWriter(overwrite, threshold, spans_key, alternatives_key, cutoff),
        scorer=scorer,
    )
