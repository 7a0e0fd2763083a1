"""Why the stacker chose each entity: the members' votes, and the rules that they fired."""

import numpy as np
from spacy.tokens import Span

from spacy_nerstack.pipeline.doc_writer import DocWriter, Prediction
from spacy_nerstack.pipeline.explanation import Evidence, Explanation
from spacy_nerstack.stacking.description import describe_rule
from spacy_nerstack.stacking.rows import gather
from spacy_nerstack.stacking.stacker import Stacker


def explain_entities(
    stacker: Stacker, writer: DocWriter, prediction: Prediction, votes: np.ndarray
) -> list[Explanation]:
    """`prediction` is for one Doc."""
    reading = prediction.reading
    assert prediction.spans is not None
    doc, places = reading.docs[0], reading.places.tolist()
    spans, chosen = writer.decide(prediction, prediction.spans)
    confidences = spans.probabilities
    rows = gather(votes, reading.batch.sentences, stacker.columns)
    starts, ends, labels = spans.bounds.T

    def as_span(k: int) -> Span:
        return Span(doc, places[starts[k]], places[ends[k] - 1] + 1, stacker.labels[labels[k]])

    explanations = []
    for k in np.flatnonzero(chosen).tolist():
        tokens = range(starts[k], ends[k])
        evidence = [
            Evidence(f"{name} votes {' '.join(tags[vote] for vote in own[tokens])}")
            for (name, tags), own in zip(stacker.voters, votes, strict=True)
        ]
        evidence += [
            Evidence(f"{doc[places[token]].text}: {describe_rule(stacker, rows[token])}")
            for token in tokens
        ]
        rivals = np.flatnonzero((starts < ends[k]) & (ends > starts[k]))
        # What no listed span accounts for is the chance that there is no entity here.
        runner_up, chance = None, max(0.0, 1 - float(confidences[rivals].sum()))
        for rival in rivals[rivals != k].tolist():
            if confidences[rival] > chance:
                runner_up, chance = as_span(rival), float(confidences[rival])
        explanations.append(
            Explanation(as_span(k), float(confidences[k]), runner_up, chance, evidence)
        )
    return explanations
