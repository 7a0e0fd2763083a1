"""The entry point of `nerstack_joint`. Every `spacy.load` imports this, so it imports lazily."""

from typing import Any

from spacy.language import Language
from spacy.util import registry
from thinc.api import Model

from spacy_nerstack.doc_io.spacy_internals import require_extra
from spacy_nerstack.encoder.settings import EncoderSettings
from spacy_nerstack.pipeline import reader  # noqa: F401 (registers the corpus reader)
from spacy_nerstack.pipeline.defaults import ENTITY_SCORE_WEIGHTS, OUTPUT_SETTINGS, Scorer


@Language.factory(
    "nerstack_joint",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "token.tag", "token.pos"],
    default_config={
        "model": {
            "@architectures": "spacy-nerstack.FactorGraph.v1",
            "entity_features": {"@misc": "spacy-nerstack.EntityFeatures.v1"},
            "pos_features": {"@misc": "spacy-nerstack.PosFeatures.v1"},
            "coupling": "joint",
        },
        "learner": {"@misc": "spacy-nerstack.Likelihood.v1"},
        "encoder": None,
        "scorer": {"@scorers": "spacy-nerstack.JointScorer.v1"},
        **OUTPUT_SETTINGS,
    },
    default_score_weights={**ENTITY_SCORE_WEIGHTS, "tag_acc": 0.25, "pos_acc": None},
)
def make_joint(
    nlp: Language,
    name: str,
    model: Model,
    learner: Any,
    encoder: Any,
    scorer: Scorer | None,
    overwrite: bool,
    threshold: float,
    cutoff: float | None,
    spans_key: str | None,
    alternatives_key: str | None,
) -> Any:
    from spacy_nerstack.doc_io.doc_writer import DocWriter
    from spacy_nerstack.pipeline.joint import JointTagger

    if not isinstance(encoder, EncoderSettings | None):
        raise ValueError(
            f"The setting `encoder` is {encoder!r}. Make it null, or a block such as "
            '{"@misc": "spacy-nerstack.Encoder.v1", "name": "FacebookAI/xlm-roberta-base"}.'
        )
    parts = {"encoder": encoder}
    for key in filter(parts.get, parts):
        require_extra(nlp.meta, key)
    writer = DocWriter(overwrite, threshold, spans_key, alternatives_key, cutoff)
    return JointTagger(
        nlp.vocab, model, name, learner=learner, parts=parts, writer=writer, scorer=scorer
    )


registry.misc("spacy-nerstack.Encoder.v1")(EncoderSettings)


@registry.architectures("spacy-nerstack.FactorGraph.v1")
def build_factor_graph(
    entity_features: list[str], pos_features: list[str] | None, coupling: str = "joint"
) -> Model:
    from spacy_nerstack.joint.schema import GraphConfig

    config = GraphConfig(entity_features, pos_features or [], coupling)
    return Model("factor_graph", _forward, attrs={"config": config})


def _forward(model: Model, docs: list[Any], is_train: bool) -> tuple[Any, Any]:
    """Predict. The learners change the sparse weights in place, so nothing is backpropagated."""
    return model.attrs["predict"](docs), None


@registry.misc("spacy-nerstack.EntityFeatures.v1")
def entity_features(
    families: list[str] | None = None,
    upstream: list[str] | None = None,
    extra: list[str] | None = None,
) -> list[str]:
    from spacy_nerstack.features.families import ENTITY_FAMILIES, choose_templates

    return choose_templates(ENTITY_FAMILIES, families, upstream or [], extra or [])


@registry.misc("spacy-nerstack.PosFeatures.v1")
def pos_features(
    families: list[str] | None = None,
    upstream: list[str] | None = None,
    extra: list[str] | None = None,
) -> list[str]:
    from spacy_nerstack.features.families import POS_FAMILIES, choose_templates

    return choose_templates(POS_FAMILIES, families, upstream or [], extra or [])


@registry.misc("spacy-nerstack.Likelihood.v1")
def likelihood_learner(
    passes: int = 3,
    rate: float = 0.035,
    dropout: float = 0.3,
    margin: float = 3.0,
    caseless_share: float = 0.15,
    min_tokens: int = 400_000,
    transition_rate: float = 0.3,
    tag_sharing: float = 1.5,
    skip_easy_tokens: bool = True,
) -> Any:
    from spacy_nerstack.joint.training.likelihood import likelihood_gradient
    from spacy_nerstack.joint.training.problem import ChainSettings, Learner

    return Learner(
        likelihood_gradient,
        passes=passes,
        rate=rate,
        transition_rate=transition_rate,
        dropout=dropout,
        margin=margin,
        caseless_share=caseless_share,
        tag_sharing=tag_sharing,
        skip_easy_tokens=skip_easy_tokens,
        pos_scales=ChainSettings(rate=9.0, dropout=2 / 3, margin=2 / 3),
        min_tokens=min_tokens,
    )


@registry.misc("spacy-nerstack.SampleRank.v1")
def samplerank_learner(
    passes: int = 1,
    rate: float = 0.1,
    margin: float = 10.0,
    caseless_share: float = 0.1,
    tag_sharing: float = 1.5,
    skip_easy_tokens: bool = True,
) -> Any:
    """The paper's learner. A margin of 10 here is FactorIE's of 1 at temperature 0.1."""
    from spacy_nerstack.joint.training.problem import ChainSettings, Learner
    from spacy_nerstack.joint.training.samplerank import samplerank_gradient

    return Learner(
        samplerank_gradient,
        passes=passes,
        rate=rate,
        transition_rate=rate,
        dropout=0.0,
        margin=margin,
        caseless_share=caseless_share,
        tag_sharing=tag_sharing,
        skip_easy_tokens=skip_easy_tokens,
        pos_scales=ChainSettings(rate=6.0, dropout=1.0, margin=1.0),
    )
