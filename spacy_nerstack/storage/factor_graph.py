"""The saved schema of the joint tagger. Every key here is part of the format.

    labels, pos_labels, coupling, templates: {chain: [template]}
    chains: {chain: {keys (sorted, as differences), weights (int8), unit, squares,
                     dense (float16), dense_square}}
    factors: {weights (float16), squares}
    scale, calibration: {slope, intercept, cutoff}
    resources: {line_starts, case_model, wide_context, window, vocabulary, n_docs, number_mask,
                corpus_words, word_lists, analyser, clusters, vectors, embeddings}
    inner (for nested entities only): {levels, templates, chains, factors, correction}
    KEY (for each emission part): {weights: {sparse, entities, pos}, and what `KEY.py` here saves}

Keys and words are sorted, so that nothing keeps the order of the training text.
"""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from spacy_nerstack.features.casing import EVIDENCE_SHAPE, CaseModel
from spacy_nerstack.features.clusters import Clusters
from spacy_nerstack.features.families import SHIPPED_TEMPLATES
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.features.tables import LookupTable
from spacy_nerstack.joint.emissions import ENTITIES, POS
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.joint.model import Model, WeightedPart
from spacy_nerstack.joint.parts import PartSettings
from spacy_nerstack.joint.schema import GraphConfig, GraphSchema
from spacy_nerstack.joint.sparse import FeatureWeights
from spacy_nerstack.joint.training.adagrad import Accumulators
from spacy_nerstack.joint.training.nested import inner_layer_of, with_inner_layer
from spacy_nerstack.joint.training.trainer import TrainedGraph
from spacy_nerstack.joint.weighting import Weights
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.lattice.calibration import Calibration
from spacy_nerstack.sequences.line_starts import LineStarts
from spacy_nerstack.storage.calibration import dump_calibration, load_calibration
from spacy_nerstack.storage.dense_words import dump_dense_words, load_dense_words
from spacy_nerstack.storage.number_mask import dump_number_mask, load_number_mask

State = dict[str, Any]


def dump(model: Model, folder: Path | None) -> State:
    """The model's state. Its parts may put large arrays in `folder` instead."""
    schema = model.schema
    state = {
        "labels": list(schema.labels),
        "pos_labels": list(schema.pos_labels),
        "coupling": schema.config.coupling,
        "templates": {
            ENTITIES: list(schema.config.entity_features),
            POS: list(schema.config.pos_features),
        },
        **_dump_weights(model.trained),
        "scale": model.scale,
        "calibration": dump_calibration(model.calibration),
        "resources": _dump_resources(schema.resources, model.vocabulary),
    }
    if inner := inner_layer_of(model.trained):
        state["inner"] = {
            "levels": schema.n_inner_levels,
            "templates": list(schema.inner_features),
            **_dump_weights(inner),
            "correction": dump_calibration(model.inner_correction or Calibration()),
        }
    for part, *weights in model.parts:
        own = import_module(f"{__package__}.{part.settings.key}").dump(part, folder)
        state[part.settings.key] = own | {"weights": Weights(model.scale, *weights)._asdict()}
    return state


def load(
    state: State,
    version: int,
    asked: GraphConfig,
    parts: Mapping[str, PartSettings | None],
    folder: Path | None,
) -> Model:
    """The saved model, if it agrees with the component's config and the settings of its parts."""
    if version == 1:
        state = _from_version_1(state)
    if version <= 2:
        state = _from_version_2(state)
    config = GraphConfig(state["templates"][ENTITIES], state["templates"][POS], state["coupling"])
    _check_agrees(asked, config)
    shape = config, _load_resources(state["resources"]), state["labels"], state["pos_labels"]
    if (inner := state.get("inner")) is None:
        trained = _load_weights(state, GraphSchema(*shape))
    else:
        schema = GraphSchema(*shape, inner["levels"], inner["templates"])
        trained = with_inner_layer(_load_weights(state, schema), _load_weights(inner, schema.inner))
    model = Model(
        trained,
        scale=float(state["scale"]),
        calibration=load_calibration(state["calibration"]),
        inner_correction=inner and load_calibration(inner["correction"]),
        vocabulary=frozenset(state["resources"]["vocabulary"]),
    )
    for key, settings in parts.items():
        if key in state and settings is None:
            raise ValueError(
                f"it was trained with the {key} {state[key]['name']}, which is now null"
            )
        if settings is not None:
            model = _with_part(model, state.get(key), settings, folder)
    model.graph  # noqa: B018 (making it checks the scale)
    return model


def _with_part(
    model: Model, state: State | None, settings: PartSettings, folder: Path | None
) -> Model:
    if state is None:
        raise ValueError(f"it was trained without an {settings.key}. Load it so, or train it again")
    weights = Weights(**state["weights"])
    if not np.isfinite(weights).all():
        raise ValueError(f"some of its {settings.key}'s weights are not numbers")
    part = import_module(f"{__package__}.{settings.key}").load(
        state, folder, settings, model.schema
    )
    added = WeightedPart(part, weights.entities, weights.pos)
    return replace(model, parts=(*model.parts, added), scale=weights.sparse)


def _check_agrees(asked: GraphConfig, saved: GraphConfig) -> None:
    """Refuse a setting that the weights were not trained for.

    The shipped templates change between versions, so a saved model may lack some of those.
    """
    advice = "Load it without that setting, or train it again"
    if asked.coupling != saved.coupling:
        raise ValueError(
            f"it was trained with coupling {saved.coupling!r}, not {asked.coupling!r}. {advice}"
        )
    if saved.pos_features and not asked.pos_features:
        raise ValueError(f"it was trained with pos_features, which are now null. {advice}")
    known = {*SHIPPED_TEMPLATES, *saved.entity_features, *saved.pos_features}
    if new := {*asked.entity_features, *asked.pos_features} - known:
        raise ValueError(f"it was trained without the feature {min(new)!r}. {advice}")


def _dump_weights(trained: TrainedGraph) -> State:
    graph, accumulators = trained
    return {
        "chains": {
            chain: {
                "keys": np.diff(weights.index.keys, prepend=0),
                "weights": weights.rows,
                "unit": weights.unit,
                "squares": accumulators.features[chain],
                "dense": weights.dense.astype(np.float16),
                "dense_square": accumulators.dense[chain],
            }
            for chain, weights in graph.weights.items()
        },
        "factors": {
            "weights": graph.factors.weights.astype(np.float16),
            "squares": accumulators.factors,
        },
    }


def _load_weights(state: State, schema: GraphSchema) -> TrainedGraph:
    weights = {
        chain: FeatureWeights(
            KeyIndex(saved["keys"].astype(np.int64).cumsum()),
            saved["weights"].astype(np.int8, order="C", copy=False),
            float(saved["unit"]),
            saved.get("dense", saved["weights"][:0]).astype(np.float32, order="C"),
        )
        for chain, saved in state["chains"].items()
    }
    graph = FactorGraph(schema, weights, state["factors"]["weights"])
    squares = {chain: saved["squares"] for chain, saved in state["chains"].items()}
    if any(squares[chain].shape != own.rows.shape[:1] for chain, own in weights.items()):
        raise ValueError("its step sizes do not match its weights")
    dense = {chain: float(saved.get("dense_square", 0)) for chain, saved in state["chains"].items()}
    return TrainedGraph(graph, Accumulators(squares, state["factors"]["squares"], dense))


def _from_version_1(state: State) -> State:
    """Migrate version 1, which knew no line breaks, and listed its Docs and words in order."""
    graph = state["graph"]
    design, resources = graph["design"], graph["resources"]
    return {
        **{key: graph[key] for key in ("labels", "pos_labels", "factors")},
        "coupling": design["coupling"],
        "templates": {ENTITIES: design["entity_features"], POS: design["pos_features"]},
        "chains": dict(zip((ENTITIES, POS), graph["chains"], strict=False)),
        "scale": 1.0,
        "calibration": _calibration_of_version_1(state["calibration"]),
        "resources": {
            **resources,
            "line_starts": "nothing",
            "case_model": _case_model_of_version_1() if resources["cased"] else None,
            "wide_context": False,
            "window": "sentences",
            "vocabulary": [],
            "unsaved_words": resources["vocabulary"],
        },
    }


def _from_version_2(state: State) -> State:
    """Migrate version 2, which masked no numbers, and kept a hash of each training Doc."""
    resources = state["resources"]
    changes = {"n_docs": len(resources["docs"]), "number_mask": None}
    return {**state, "resources": resources | changes}


def _calibration_of_version_1(old: State) -> State:
    """Refit a curve made for a pruned lattice, whose log odds were 1.15 x + 0.25 of the exact x."""
    return {
        **old,
        "slope": 1.15 * old["slope"],
        "intercept": old["intercept"] + 0.25 * old["slope"],
    }


def _case_model_of_version_1() -> State:
    """The case model that its weights assume: Docs over 99% lower case or 95% capitals."""
    evidence = np.empty(EVIDENCE_SHAPE)
    evidence[:] = [[1, -1, -20], [-100, -1, -20], [-100, -1, 1]]
    return {"evidence": evidence, "thresholds": np.full(3, np.inf), "doc_thresholds": np.zeros(3)}


def _dump_resources(resources: Resources, vocabulary: frozenset[str]) -> State:
    clusters, case = resources.clusters, resources.case_model
    return {
        "line_starts": resources.line_starts.value,
        "case_model": case
        and {
            "evidence": case.evidence,
            "thresholds": case.thresholds,
            "doc_thresholds": case.doc_thresholds,
        },
        "wide_context": resources.wide_context,
        "window": resources.window,
        "vocabulary": sorted(vocabulary),
        "n_docs": resources.n_docs,
        "number_mask": dump_number_mask(resources.number_mask),
        "corpus_words": _dump_table(resources.corpus_words),
        "word_lists": list(map(_dump_table, resources.word_lists)),
        "analyser": resources.analyser and _dump_table(resources.analyser),
        **dump_dense_words(resources),
        "clusters": clusters
        and {
            "fingerprint": clusters.fingerprint,
            "codes": clusters.codes,
            "floret": clusters.floret,
            "projected": clusters.projected,
            "tree": clusters.tree,
        },
    }


def _load_resources(state: State) -> Resources:
    clusters, case = state["clusters"], state["case_model"]
    return Resources(
        line_starts=LineStarts(state["line_starts"]),
        corpus_words=_load_table(state["corpus_words"]),
        n_docs=int(state["n_docs"]),
        number_mask=load_number_mask(state["number_mask"]),
        case_model=case and CaseModel(case["evidence"], case["thresholds"], case["doc_thresholds"]),
        wide_context=bool(state["wide_context"]),
        window=state["window"],
        word_lists=list(map(_load_table, state["word_lists"])),
        analyser=state["analyser"] and _load_table(state["analyser"]),
        clusters=clusters
        and Clusters(
            *(clusters[k] for k in ("fingerprint", "codes", "floret", "projected", "tree"))
        ),
        **load_dense_words(state),
        unsaved_words=state.get("unsaved_words", []),
    )


def _dump_table(table: LookupTable) -> State:
    # Transposed, since a key's layers mostly agree and so compress well.
    entries = table.entries.transpose(2, 1, 0).astype(np.min_scalar_type(-len(table.terms) - 1))
    return {"keys": table.index.keys, "entries": entries.copy(), "terms": table.terms}


def _load_table(state: Mapping[str, Any]) -> LookupTable:
    return LookupTable(state["keys"], state["entries"].transpose(2, 1, 0), state["terms"])
