"""Why the stacker chose each entity: the members' votes, and the rules that they fired."""

from collections.abc import Iterable, Sequence

import numpy as np

from spacy_nerstack.pipeline.explanation import Evidence, Explanation, SpanComparison
from spacy_nerstack.sequences.batch import Batch
from spacy_nerstack.stacking.description import describe_rule
from spacy_nerstack.stacking.rows import Voter, gather
from spacy_nerstack.stacking.stacker import Stacker


def explain_entities(
    stacker: Stacker,
    voters: Sequence[Voter],
    comparisons: Iterable[SpanComparison],
    batch: Batch,
    votes: np.ndarray,
) -> list[Explanation]:
    """Give each explanation the votes and rules on its tokens. `batch` is one Doc."""
    explanations = []
    rows = gather(votes, batch.sentences, stacker.columns)
    for (start, end, _), _, explanation in comparisons:
        explanation.evidence = [
            Evidence(f"{name} votes {' '.join(tags[vote] for vote in own[start:end])}")
            for (name, tags), own in zip(voters, votes, strict=True)
        ]
        for token in range(start, end):
            word, rule = batch.words[batch.word_ids[token]], rows[token]
            explanation.evidence.append(Evidence(f"{word}: {describe_rule(stacker, voters, rule)}"))
        explanations.append(explanation)
    return explanations
