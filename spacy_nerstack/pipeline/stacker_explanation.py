"""Why the stacker chose each entity: the members' votes, and the rules that they fired."""

import numpy as np

from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.pipeline.explanation import Evidence, Explanation, contests
from spacy_nerstack.stacking.description import describe_rule
from spacy_nerstack.stacking.rows import gather
from spacy_nerstack.stacking.stacker import Stacker


def explain_entities(
    stacker: Stacker, writer: DocWriter, prediction: Prediction, votes: np.ndarray
) -> list[Explanation]:
    """`prediction` is for one Doc."""
    batch, explanations = prediction.reading.batch, []
    rows = gather(votes, batch.sentences, stacker.columns)
    for (start, end, _), _, explanation in contests(prediction, writer):
        explanation.evidence = [
            Evidence(f"{name} votes {' '.join(tags[vote] for vote in own[start:end])}")
            for (name, tags), own in zip(stacker.voters, votes, strict=True)
        ]
        explanation.evidence += [
            Evidence(f"{batch.words[batch.word_ids[t]]}: {describe_rule(stacker, rows[t])}")
            for t in range(start, end)
        ]
        explanations.append(explanation)
    return explanations
