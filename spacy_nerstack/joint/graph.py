"""The trained factor graph: tagging, and its saved form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.features.attributes import Attributes, Resources, Values, upstream_names
from spacy_nerstack.features.clusters import WordVectors
from spacy_nerstack.features.templates import attribute_names
from spacy_nerstack.joint.emissions import MAX_POS, Chain, tag_columns
from spacy_nerstack.joint.scoring import find_candidates
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.lattice.build import POS, Lattice, build
from spacy_nerstack.lattice.candidates import Candidates, blank_candidates
from spacy_nerstack.lattice.factors import Layout
from spacy_nerstack.lattice.paths import likeliest, posterior
from spacy_nerstack.lattice.spans import FLOOR, Spans, likely_spans
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch

COUPLINGS = ("joint", "cascade", "independent")
PRUNING: list[dict[str, Any]] = [  # For the entity chain, then the POS chain.
    {"margin": 9.0, "limit": 12},
    {"margin": 3.0, "limit": 3, "anchors": np.array([-1])},
]
BEAM = 7.0


@dataclass(frozen=True)
class Design:
    """The features and factors of a graph. Without `pos_features` it has no POS chain."""

    entity_features: Sequence[str]
    pos_features: Sequence[str]
    coupling: str

    def __post_init__(self) -> None:
        if self.coupling not in COUPLINGS:
            raise ValueError(f"coupling is {self.coupling!r}. Choose from {', '.join(COUPLINGS)}.")
        if not attribute_names(self.entity_features):
            raise ValueError("entity_features is empty. Give at least one template.")

    @property
    def attributes(self) -> set[str]:
        return attribute_names(self.entity_features) | attribute_names(self.pos_features)

    @property
    def upstream(self) -> list[str]:
        return upstream_names(self.attributes)


class Structure:
    """A design fitted to a corpus's labels and resources: all of a graph but its weights."""

    def __init__(
        self, design: Design, resources: Resources, labels: Sequence[str], pos_labels: Sequence[str]
    ) -> None:
        self.design = design
        self.labels = tuple(labels)
        self.pos_labels = tuple(pos_labels) if design.pos_features else ()
        if len(self.pos_labels) > MAX_POS:
            raise ValueError(
                f"Found {len(pos_labels)} POS tags, and the limit is {MAX_POS}. Check that the "
                "right column is read as the tag, or train entities alone with ner.cfg."
            )
        n_tags, n_pos = bilou.count_tags(len(labels)), 1 + len(self.pos_labels)
        self.layout = Layout(n_tags, n_pos, design.coupling != "independent")
        self.attributes = Attributes(design.attributes, resources)
        self.chains = [(design.entity_features, tag_columns(n_tags, shared=False))]
        if self.pos_labels:
            self.chains.append((design.pos_features, tag_columns(n_pos, shared=True)))
        self.any_pos = bilou.allow_any(0, n_pos).bonus
        self.any_pos[0, 0] = -np.inf

    def pos_stage(self, segments: np.ndarray, pos: Candidates, factors: np.ndarray) -> Candidates:
        """The POS candidates that the entities meet: all, or in a cascade only the chosen one."""
        if self.design.coupling != "cascade":
            return pos
        chosen, alone = blank_candidates(len(pos.counts)), self.layout._replace(coupled=False)
        lattice = build(segments, chosen, pos, alone, factors, beam=BEAM)
        chosen.tags[:, 0] = likeliest(lattice, posterior(lattice), POS, len(pos.counts))
        return chosen


class Tagging(NamedTuple):
    spans: Spans
    pos: np.ndarray | None


class Graph:
    """Tags with fixed weights. It keeps nothing between calls, so threads may share it."""

    def __init__(self, state: dict[str, Any], structure: Structure | None = None) -> None:
        """`state` is the saved form, so a graph tags alike before and after saving."""
        self.state = state
        self.structure = structure = structure or Structure(
            Design(**state["design"]),
            Resources.from_state(state["resources"]),
            state["labels"],
            state["pos_labels"],
        )
        self.chains = [
            Chain(
                templates,
                structure.attributes,
                columns,
                KeyIndex(saved["keys"].astype(np.int64).cumsum()),
                saved["weights"].astype(np.int8, order="C"),
                float(saved["unit"]),
            )
            for (templates, columns), saved in zip(structure.chains, state["chains"], strict=True)
        ]
        self.factors = state["factors"]["weights"].astype(np.float32)
        if self.factors.shape != (structure.layout.size,):
            raise ValueError("its factors do not match its labels")
        if not np.isfinite(np.append(self.factors, [chain.unit for chain in self.chains])).all():
            raise ValueError("some of its weights are not numbers")

    def tag(
        self,
        batch: Batch,
        allowed: bilou.Allowed,
        vectors: WordVectors | None,
        doc_folds: np.ndarray | None = None,
        floor: float = FLOOR,
    ) -> Tagging:
        values = self.structure.attributes.of_batch(batch, vectors, doc_folds)
        lattice = self.lattice(batch, values, allowed)
        marginals = posterior(lattice)
        pos = likeliest(lattice, marginals, POS, len(batch)) - 1 if len(self.chains) > 1 else None
        return Tagging(likely_spans(lattice, marginals, floor), pos)

    def lattice(self, batch: Batch, values: Values, allowed: bilou.Allowed) -> Lattice:
        structure, pos = self.structure, None
        entities = find_candidates(self.chains[0], batch, values, allowed, **PRUNING[0])
        if len(self.chains) > 1:
            any_pos = bilou.Allowed(np.zeros(len(batch), np.int32), structure.any_pos)
            pos = find_candidates(self.chains[1], batch, values, any_pos, **PRUNING[1])
            pos = structure.pos_stage(batch.segments, pos, self.factors)
        return build(batch.segments, entities, pos, structure.layout, self.factors, beam=BEAM)
