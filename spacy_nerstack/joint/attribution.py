"""Why the graph prefers one tagging to another, weight by weight."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from spacy_nerstack.features.feature_names import FeatureNamer
from spacy_nerstack.features.templates import active_features
from spacy_nerstack.joint.emissions import ENTITIES, BatchScores, Inputs
from spacy_nerstack.joint.graph import FactorGraph
from spacy_nerstack.joint.model import Model
from spacy_nerstack.sequences import bilou

Term = tuple[str, float]  # A weight with its name.


class FeatureAttribution:
    """Compares other entity tags with the graph's answer for a batch, the POS tags held fixed."""

    def __init__(
        self,
        graph: FactorGraph,
        inputs: Inputs,
        spans: np.ndarray,
        pos: np.ndarray | None,
        others: Mapping[str, BatchScores] | None = None,
    ) -> None:
        """`others` are the scores of the parts beside the sparse one, if they are at hand."""
        schema, batch = graph.schema, inputs.batch
        self.graph, self.batch, self.tags = graph, batch, bilou.encode(spans, len(batch))
        self._can_cut = np.append(bilou.opens(self.tags), True)
        self._pos = np.zeros_like(self.tags) if pos is None else pos + 1
        self._values = inputs.attribute_values(schema.attributes)
        templates = schema.chains[ENTITIES].templates
        strings = [*schema.resources.masked(batch).strings, *schema.labels]
        self._namer = FeatureNamer(templates, strings, schema.resources)
        others = graph.other_terms(inputs) if others is None else others
        self._others = {**graph.dense_terms(inputs._replace(values=self._values)), **others}
        self._tag_names = bilou.tag_names(schema.labels)

    def terms(self, entity: np.ndarray, rival: np.ndarray | None) -> list[Term]:
        """The terms of score(answer) - score(answer with `rival` for `entity`), largest first.

        Spans are (start, end, label). Other entities that the rival overlaps give way to it too.
        """
        rivals = np.array([] if rival is None else [rival], np.int64).reshape(-1, 3)
        start, end = min([entity[0], *rivals[:, 0]]), max([entity[1], *rivals[:, 1]])
        while not self._can_cut[start]:
            start -= 1
        while not self._can_cut[end]:
            end += 1
        changes = dict(enumerate(bilou.encode(rivals - [start, start, 0], end - start), start))
        terms: dict[str, float] = defaultdict(float)
        for token, tag in changes.items():
            if tag != self.tags[token]:
                self._add_features(terms, token, tag)
        self._add_factors(terms, changes)
        return sorted(((text, w) for text, w in terms.items() if w), key=lambda r: -abs(r[1]))

    def _add_features(self, terms: dict[str, float], token: int, rival: int) -> None:
        chain, values = self.graph.weights[ENTITIES], self._values
        cased, caseless = self.graph.schema.chains[ENTITIES].plans
        here = values.windows[token : token + 1], values.caseless[token : token + 1]
        keys = active_features((cased.whole, caseless.whole), values.flat, *here).keys
        rows = chain.index.find(keys)
        weights = np.pad(chain.rows[rows[rows >= 0]] * chain.unit, ((0, 0), (1, 0)))
        differences = weights[:, self.tags[token]] - weights[:, rival]
        word = self.batch.words[self.batch.word_ids[token]]
        for key, difference in zip(keys[rows >= 0].tolist(), differences.tolist(), strict=True):
            terms[f"{word}: {self._namer.name(key)}"] += difference
        for name, scores in self._others.items():
            row = scores(ENTITIES, token, token + 1)[0]
            terms[f"{word}: {name}"] += float(row[self.tags[token]] - row[rival])

    def _add_factors(self, terms: dict[str, float], changes: Mapping[int, int]) -> None:
        schema, segments = self.graph.schema, self.batch.segments
        transitions, *with_pos = schema.layout.tables(self.graph.factors.weights)
        pos_names = ("(sentence edge)", *schema.pos_labels)
        start, end = segments[segments.searchsorted(min(changes), side="right") - 1 :][:2]
        for t in range(min(changes), max(changes) + 2):
            pos_1, pos = (self._pos[u] if start <= u < end else 0 for u in (t - 1, t))
            for sign, other in ((1, {}), (-1, changes)):
                tag_1, tag = (
                    other.get(u, self.tags[u]) if start <= u < end else 0 for u in (t - 1, t)
                )
                names = self._tag_names[tag_1], self._tag_names[tag]
                terms["transition from {} to {}".format(*names)] += sign * float(
                    transitions[tag_1, tag]
                )
                links = ("on", pos, tag), ("before", pos_1, tag), ("after", pos, tag_1)
                for table, (where, p, e) in zip(with_pos, links, strict=False):
                    text = f"POS {pos_names[p]} {where} {self._tag_names[e]}"
                    terms[text] += sign * float(table[p, e])


def describe_model(model: Model, count: int) -> str:
    """The weight of each part, and the `count` strongest features for each label."""
    weights = [
        f"The {part.settings.key} {part.settings.name} has the weight {weight}, and the features "
        f"below have {model.scale}."
        for part, weight, _ in model.parts
    ]
    features = [
        "\n".join([label, *(f"  {weight:+6.2f}  {name}" for name, weight in strongest)])
        for label, strongest in _strongest_features(model, count).items()
    ]
    return "\n\n".join([*weights, *features])


def _strongest_features(model: Model, count: int) -> dict[str, list[Term]]:
    """For each label, the features that most raise its tags above O and the other labels' tags."""
    chain, schema, resources = (
        model.trained.graph.weights[ENTITIES],
        model.schema,
        model.schema.resources,
    )
    words = [*sorted(model.vocabulary), *resources.unsaved_words]
    namer = FeatureNamer(schema.chains[ENTITIES].templates, words, resources)
    tags = bilou.tag_of(np.arange(len(schema.labels))[:, None], np.arange(bilou.UNIT + 1))
    by_label = chain.rows[:, tags - 1].mean(axis=2, dtype=np.float32) * chain.unit
    runner_up = np.sort(np.pad(by_label, ((0, 0), (1, 0))), axis=1)[:, -2]
    strongest = {}
    for label, leads in zip(schema.labels, by_label.T - runner_up, strict=True):
        rows = np.argsort(-leads, kind="stable")[:count]
        keys = chain.index.keys[rows].tolist()
        strongest[label] = [
            (namer.name(key), lead)
            for key, lead in zip(keys, leads[rows].tolist(), strict=True)
            if lead > 0
        ]
    return strongest
