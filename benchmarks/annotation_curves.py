"""Simulate annotation on CoNLL-2002 Spanish: `suggest` against random choice.

The training set's labels stand in for the annotator. For each seed, `suggest` starts from the same
sentences as random choice. After each round the model is trained anew, scored and asked again.
"""

import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import spacy
import typer
from matplotlib.figure import Figure
from spacy.language import Language
from spacy.tokens import Doc

from benchmarks.fitting import fit
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.evaluation.bootstrap import f1_difference
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.evaluation.selection import Candidate, by_doubt
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.suggest.candidates import read_sentences, sentence_words

BUDGETS = [2_000, 5_000, 10_000, 20_000, 35_000, 50_000, 100_000]  # Annotated tokens.
WAYS = {"suggest": "#0072b2", "random": "#d55e00", "random, no near-duplicates": "#999999"}


def suggested(nlp: Language, pool: Sequence[Doc], chosen: Sequence[int]) -> Iterable[int]:
    """The rest of the pool in the order of `suggest`. Each Doc is one sentence."""
    rest = sorted(set(range(len(pool))) - set(chosen))
    sentences = list(read_sentences(nlp, [without_annotation(pool[number]) for number in rest]))
    annotated = sentence_words([pool[number] for number in chosen])
    for place, _ in by_doubt([sentence.candidate for sentence in sentences], annotated):
        yield rest[sentences[place].doc_number]


def simulate(
    config: str, pool: Sequence[Doc], test: GoldCorpus, budgets: Sequence[int], seed: int, way: str
) -> list[Outcome]:
    """One outcome for each budget, which the chosen sentences never exceed."""
    shuffled = np.random.default_rng(seed).permutation(len(pool)).tolist()
    if way == "random, no near-duplicates":  # Without any doubt, the ranking keeps the order.
        sentences = sentence_words([pool[number] for number in shuffled])
        shuffled = [shuffled[n] for n, _ in by_doubt([Candidate(words, ()) for words in sentences])]
    chosen: list[int] = []
    outcomes, nlp, n_tokens = [], None, 0
    for budget in budgets:
        order = (
            suggested(nlp, pool, chosen) if nlp and way == "suggest" else shuffled[len(chosen) :]
        )
        for number in order:
            if n_tokens + len(pool[number]) > budget:
                break
            chosen.append(number)
            n_tokens += len(pool[number])
        nlp = fit(
            config, [pool[number] for number in sorted(chosen)], overrides={"training.seed": seed}
        )
        outcomes.append(test.run(nlp))
    return outcomes


def measure(
    config: str, pool: Sequence[Doc], test: GoldCorpus, budgets: Sequence[int], n_seeds: int
) -> dict[str, Any]:
    """F1 by way, seed and budget; and paired differences, each with its 95% interval."""
    runs = {
        way: [simulate(config, pool, test, budgets, seed, way) for seed in range(n_seeds)]
        for way in WAYS
    }
    ours, random = (list(zip(*runs[way], strict=True)) for way in ("suggest", "random"))
    return {
        "f1": {way: [[phrase_scores(o).f1 for o in run] for run in runs[way]] for way in WAYS},
        "gain_over_random": [f1_difference(*pair) for pair in zip(ours, random, strict=True)],
        "gain_over_random_at_last_budget": [f1_difference(one, random[-1]) for one in ours],
    }


def plot(results: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, len(results["configs"]), sharey=True, squeeze=False)[0]
    thousands = np.array(results["budgets"]) / 1000
    for axes, (config, found) in zip(panels, results["configs"].items(), strict=True):
        for way, colour in WAYS.items():
            scores = 100 * np.array(found["f1"][way])
            axes.plot(thousands, scores.mean(axis=0), "o-", color=colour, markersize=3, label=way)
            axes.fill_between(thousands, scores.min(0), scores.max(0), color=colour, alpha=0.15)
        axes.set(title=f"{config}.cfg", xlabel="Annotated tokens (thousands)", xlim=(0, None))
        axes.grid(color="#e8e8e8")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"F1 on the {results['split']} set")
    panels[0].legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


def main(
    output: Annotated[Path, typer.Option(help="Folder for the JSON and the plot.")],
    mirror: Annotated[str, typer.Option(help="Folder with the corpus, else it is fetched.")] = "",
    split: Annotated[str, typer.Option(help="dev to choose settings, test to publish.")] = "test",
    seeds: int = 3,
) -> None:
    nlp = spacy.blank("es")
    with tempfile.TemporaryDirectory() as folder:
        fetch_corpus("conll2002-es", Path(folder), mirror)
        pool = read_gold(Path(folder, "train"), nlp, ReadOptions(sentences_per_doc=1))
        test = GoldCorpus(read_gold(Path(folder, split), nlp))
    configs = {config: measure(config, pool, test, BUDGETS, seeds) for config in ("ner", "stack")}
    results = {"split": split, "budgets": BUDGETS, "configs": configs}
    output.mkdir(parents=True, exist_ok=True)
    (output / "annotation_curves.json").write_text(json.dumps(results, indent=1) + "\n")
    plot(results, output / "annotation_curves.png")
    for config, found in configs.items():
        print(f"\n{config}.cfg: tokens | {' | '.join(WAYS)} | gain over random")
        means = 100 * np.array([found["f1"][way] for way in WAYS]).mean(axis=1).T
        for budget, scores, gain in zip(BUDGETS, means, found["gain_over_random"], strict=True):
            interval = "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * np.array(gain)))
            print(f"{budget:,}", *(f"{score:.1f}" for score in scores), interval, sep=" | ")


if __name__ == "__main__":
    typer.run(main)
