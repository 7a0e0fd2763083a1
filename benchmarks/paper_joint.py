"""The experiments of Móra and Vincze, "Joint Part-of-Speech Tagging and Named Entity Recognition".

python -m benchmarks.paper_joint --mirror DIR --output metrics/paper
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import spacy
from spacy.tokens import Doc
from tqdm import tqdm

from benchmarks.fitting import fit_steps
from benchmarks.runner import Data
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack.evaluation.bootstrap import f1_difference
from spacy_nerstack.evaluation.metrics import phrase_scores, tag_scores
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.tagger import Tagger

COUPLINGS = ("independent", "cascade", "joint")
SZEGED_TRAINING_SENTENCES = 6702
MEASURES = ["P", "R", "F1", "POS", "POS macro F1", "Main POS", "Main POS macro F1"]
PAPER = {
    ("2 iterations", "independent"): (86.81, 81.11, 83.86, 97.75, 71.03, 98.60, 84.12),
    ("2 iterations", "joint"): (88.57, 89.27, 88.93, 97.78, 72.48, 98.68, 86.32),
    ("5 iterations", "independent"): (84.73, 81.60, 83.13, 98.00, 71.33, 98.78, 86.44),
    ("5 iterations", "joint"): (89.71, 90.04, 89.87, 97.99, 73.32, 98.81, 88.77),
}
# For each config, the learner's name after the steps at which it is scored.
SAMPLERANK = {"paper_joint": {2: "2 iterations", 5: "5 iterations"}}
BOTH_LEARNERS = {**SAMPLERANK, "joint": {3: "`joint.cfg`"}}


def szeged_70_30(work, mirror):
    data, nlp = Data.public("szeged", work, mirror, sentences_per_doc=1), spacy.blank("hu")
    sentences = [doc for split in ("train", "test", "dev") for doc in data.docs(split, nlp)]
    parts = sentences[:SZEGED_TRAINING_SENTENCES], sentences[SZEGED_TRAINING_SENTENCES:]
    return [
        [Doc.from_docs(part[i : i + 10], exclude=["user_data"]) for i in range(0, len(part), 10)]
        for part in parts
    ]


def usual_split(name, work, mirror):
    data = Data.public(name, work, mirror)
    return data.docs("train"), data.docs("test")


def scores(outcome):
    """The main part of speech of a Szeged tag is what precedes its first "<"."""
    tags = outcome.gold_pos, outcome.predicted_pos
    main = [[tag.partition("<")[0] for tag in side] for side in tags]
    return 100 * np.array([*phrase_scores(outcome)[:3], *tag_scores(*tags), *tag_scores(*main)])


def experiment(name, train, test, learners, n_seeds):
    gold, outcomes = GoldCorpus(test), defaultdict(lambda: defaultdict(list))
    runs = [(config, c, seed) for config in learners for c in COUPLINGS for seed in range(n_seeds)]
    for config, coupling, seed in tqdm(runs, desc=name, disable=None):
        overrides = {"components.nerstack_joint.model.coupling": coupling, "training.seed": seed}
        for step, nlp in enumerate(fit_steps(config, train, overrides=overrides), 1):
            if step in learners[config]:
                outcomes[learners[config][step]][coupling].append(gold.run(Tagger(nlp)))
    return {
        learner: {
            "scores": {c: np.mean(list(map(scores, o)), axis=0).tolist() for c, o in by.items()},
            "gain": [100 * value for value in f1_difference(by["joint"], by["independent"])],
        }
        for learner, by in outcomes.items()
    }


def tables(results):
    parts, gains = [], []
    for name, learners in results.items():
        width, rows = 7 if name.startswith("Szeged") else 5, []
        for learner, result in learners.items():
            for coupling, ours in result["scores"].items():
                cells = [f"{value:.2f}" for value in ours[:width]]
                if width == 7 and (theirs := PAPER.get((learner, coupling))):
                    cells = [f"{a} ({b:.2f})" for a, b in zip(cells, theirs, strict=True)]
                rows.append([learner, coupling, *cells])
            gains.append([name, learner, "{:+.2f} ({:+.2f} to {:+.2f})".format(*result["gain"])])
        parts.append(table([name, "Coupling", *MEASURES[:width]], rows, 2))
    parts.append(
        table(["Corpus", "Learner", "F1, joint less independent (95% interval)"], gains, 2)
    )
    return "\n".join(parts)


def main():
    parser = parser_for(__doc__, "metrics/paper")
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(scratch), given.mirror
        szeged = experiment("Szeged", *szeged_70_30(*place), SAMPLERANK, given.seeds)
        results = {"Szeged NER": szeged}
        for name, corpus, learners in (
            ("NerKor", "nerkor", BOTH_LEARNERS),
            ("CoNLL-2000 chunks", "conll2000", {"paper_joint": {5: "5 iterations"}}),
            ("Spanish", "conll2002-es", {"paper_joint": {5: "5 iterations"}}),
        ):
            results[name] = experiment(name, *usual_split(corpus, *place), learners, given.seeds)
    publish(given.output, "joint", tables(results), results)


if __name__ == "__main__":
    main()
