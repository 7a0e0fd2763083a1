"""All of a factor graph but its weights: its features, labels and the shapes that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spacy_nerstack.features import outer_span, spelling
from spacy_nerstack.features.attributes import NO_ANNOTATION, Attributes, upstream_names
from spacy_nerstack.features.resources import Resources
from spacy_nerstack.features.templates import Plans, attribute_names, make_plans
from spacy_nerstack.joint.emissions import ENTITIES, MAX_POS, POS, inner_chain, tag_columns
from spacy_nerstack.lattice.factors import FactorLayout
from spacy_nerstack.sequences import bilou

COUPLINGS = ("joint", "cascade", "independent")
MAX_INNER_LEVELS = 7


@dataclass(frozen=True)
class GraphConfig:
    """The features and factors of a graph. Without `pos_features` it has no POS chain."""

    entity_features: Sequence[str]
    pos_features: Sequence[str]
    coupling: str
    is_inner: bool = False  # It is the inner layer of a nested graph.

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


class ChainSchema(NamedTuple):
    templates: Sequence[str]
    plans: tuple[Plans, Plans]  # For text with case, and without.
    columns: np.ndarray  # See `tag_columns`.


class GraphSchema:
    """A config fitted to a corpus's labels and resources. POS tag 0 is the edge of a segment."""

    def __init__(
        self,
        config: GraphConfig,
        resources: Resources,
        labels: Sequence[str],
        pos_labels: Sequence[str],
        n_inner_levels: int = 0,
        inner_features: Sequence[str] = outer_span.TEMPLATES,
    ) -> None:
        if n_inner_levels not in range(MAX_INNER_LEVELS + 1):
            raise ValueError(f"it has {n_inner_levels!r} inner levels")
        self.n_inner_levels, self.inner_features = n_inner_levels, inner_features
        self.config, self.resources, self.labels = config, resources, tuple(labels)
        self.pos_labels = tuple(pos_labels) if config.pos_features else ()
        if len(self.pos_labels) > MAX_POS:
            raise ValueError(
                f"Found {len(pos_labels)} POS tags, and the limit is {MAX_POS}. Check that the "
                "right column is read as the tag, or train entities alone with ner.cfg."
            )
        n_tags, n_pos = bilou.count_tags(len(labels)), 1 + len(self.pos_labels)
        self.layout = FactorLayout(n_tags, n_pos, config.coupling != "independent")
        self.attributes = Attributes(config.attributes, resources, config.is_inner)
        self.chains = {ENTITIES: self._chain(config.entity_features, n_tags, shared=False)}
        if self.pos_labels:
            self.chains[POS] = self._chain(config.pos_features, n_pos, shared=True)
        self.any_pos = bilou.allow_any(0, n_pos).bonus
        self.any_pos[0, 0] = -np.inf

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The `tag_columns` of all that an encoder's head scores: each chain and inner level."""
        own = {name: chain.columns for name, chain in self.chains.items()}
        return own | {inner_chain(i + 1): own[ENTITIES] for i in range(self.n_inner_levels)}

    @cached_property
    def inner(self) -> GraphSchema:
        """The inner layer: an entity chain that also reads the attributes of the span around it.

        The POS templates stay in its config, so that both layers lay out their attributes alike.
        """
        templates = [*self.config.entity_features, *self.inner_features]
        config = replace(self.config, entity_features=templates, is_inner=True)
        return GraphSchema(config, self.resources, self.labels, ())

    @cached_property
    def label_values(self) -> np.ndarray:
        """Each label as the value of an attribute, and last the value for label -1, no entity."""
        return spelling.hash_texts([*self.labels, NO_ANNOTATION])

    def _chain(self, templates: Sequence[str], n_tags: int, *, shared: bool) -> ChainSchema:
        cased, caseless = (
            make_plans(templates, self.attributes, caseless=c) for c in (False, True)
        )
        return ChainSchema(templates, (cased, caseless), tag_columns(n_tags, shared=shared))
