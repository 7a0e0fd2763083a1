"""Simulate annotation: `suggest` against random choice, on news and on applied tasks.

    python -m benchmarks.annotation_curves --mirror DIR [--cases snips] [--split dev]

The training set's labels stand in for the annotator. For each seed, `suggest` starts from the same
sentences as random choice. After each round the model is trained anew, scored and asked again.
"""

import tempfile
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import spacy
from matplotlib.figure import Figure
from spacy.language import Language
from spacy.tokens import Doc

from benchmarks.applied_tasks import TASKS, write_task
from benchmarks.fitting import fit
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack.corpus.datasets.fetch import fetch_corpus
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.doc_reader import read_docs
from spacy_nerstack.doc_io.gold import is_raw_text, without_annotation
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER
from spacy_nerstack.evaluation.bootstrap import f1_difference
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.evaluation.outcome import Outcome
from spacy_nerstack.evaluation.selection import Candidate, by_doubt
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.suggest.candidates import read_passages, sentence_cuts, sentence_words
from spacy_nerstack.tasks.tagger import Tagger

WAYS = {"suggest": "#0072b2", "random": "#d55e00", "random, no near-duplicates": "#999999"}
FINE = {"@tokenizers": FINE_TOKENIZER}  # For the corpora of raw text.
BUDGETS = (2_000, 5_000, 10_000, 20_000, 50_000)  # Annotated tokens.


class Case(NamedTuple):
    title: str
    corpus: str
    config: str
    budgets: Sequence[int] = BUDGETS
    ways: Sequence[str] = tuple(WAYS)
    every: int = 1  # An encoder is slow, so it gets every nth sentence and scored Doc.


CASES = {
    "spanish": Case("Spanish news", "conll2002-es", "ner"),
    "stack": Case("Spanish news, stack", "conll2002-es", "stack"),
    "meddocan": Case("MEDDOCAN", "meddocan", "ner"),
    "snips": Case("SNIPS", "snips", "ner", BUDGETS[:4]),
    "encoder": Case(
        "Spanish news, encoder", "conll2002-es", "encoder", BUDGETS[:3], ("suggest", "random"), 4
    ),
}


def suggested(nlp: Language, pool: Sequence[Doc], chosen: Sequence[int]) -> Iterable[int]:
    """The rest of the pool in the order of `suggest`. Each Doc is one sentence."""
    rest = sorted(set(range(len(pool))) - set(chosen))
    sentences = list(
        read_passages(Tagger(nlp), [without_annotation(pool[number]) for number in rest])
    )
    annotated = sentence_words([pool[number] for number in chosen])
    ranking = by_doubt([sentence.candidate for sentence in sentences], annotated)
    return dict.fromkeys(rest[sentences[place].doc_number] for place, _ in ranking)


def simulate(
    config: str, pool: Sequence[Doc], test: GoldCorpus, budgets: Sequence[int], seed: int, way: str
) -> list[Outcome]:
    """One outcome for each budget, which the chosen sentences never exceed."""
    shuffled = np.random.default_rng(seed).permutation(len(pool)).tolist()
    if way == "random, no near-duplicates":  # Without any doubt, the ranking keeps the order.
        sentences = ([token.text for token in pool[number]] for number in shuffled)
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
        overrides = {"training.seed": seed}
        if is_raw_text(test.docs[0]):
            overrides["nlp.tokenizer"] = FINE
        nlp = fit(config, [pool[number] for number in sorted(chosen)], overrides=overrides)
        outcomes.append(test.run(Tagger(nlp)))
    return outcomes


def sentences_of(doc: Doc) -> list[Doc]:
    """Cut where `suggest` would, but never inside an entity."""
    reading = read_docs([doc])
    starts = reading.token_indices[sentence_cuts(reading.batch, keep_lines=True)[:-1]].tolist()
    cuts = [*(start for start in starts if doc[start].ent_iob_ != "I"), len(doc)]
    return [doc[start:end].as_doc() for start, end in pairwise(cuts)]


def read_case(case: Case, split: str, mirror: str) -> tuple[list[Doc], GoldCorpus]:
    """The pool, with a Doc for each sentence, and the corpus to score on."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if case.corpus in TASKS:
            nlp = spacy.blank(TASKS[case.corpus].lang, config={"nlp": {"tokenizer": FINE}})
            write_task(case.corpus, folder, mirror)
            texts, scored = (read_gold(folder / f"{s}.jsonl", nlp) for s in ("train", split))
            pool = [sentence for doc in texts for sentence in sentences_of(doc)]
        else:
            nlp = spacy.blank("es")
            fetch_corpus(case.corpus, folder, mirror)
            options = ReadOptions(sentences_per_doc=1, pos_column=0)
            pool, scored = read_gold(folder / "train", nlp, options), read_gold(folder / split, nlp)
    return pool[:: case.every], GoldCorpus(scored[:: case.every])


def measure(case: Case, pool: Sequence[Doc], test: GoldCorpus, n_seeds: int) -> dict[str, Any]:
    """F1 by way, seed and budget; and paired differences, each with its 95% interval."""
    runs = {
        way: [simulate(case.config, pool, test, case.budgets, seed, way) for seed in range(n_seeds)]
        for way in case.ways
    }
    ours, random = (list(zip(*runs[way], strict=True)) for way in ("suggest", "random"))
    return {
        "f1": {way: [[phrase_scores(o).f1 for o in run] for run in runs[way]] for way in runs},
        "gain_over_random": [f1_difference(*pair) for pair in zip(ours, random, strict=True)],
    }


def plot(results: dict[str, Any], split: str, path: Path) -> None:
    figure = Figure(figsize=(2.6 * len(results), 3.2), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (name, found) in zip(panels, results.items(), strict=True):
        thousands = np.array(CASES[name].budgets) / 1000
        for way, runs in found["f1"].items():
            scores, colour = 100 * np.array(runs), WAYS[way]
            axes.plot(thousands, scores.mean(axis=0), "o-", color=colour, markersize=3, label=way)
            axes.fill_between(thousands, scores.min(0), scores.max(0), color=colour, alpha=0.15)
        axes.set(title=CASES[name].title, xlabel="Annotated tokens (thousands)", xlim=(0, None))
        axes.grid(color="#e8e8e8")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"F1 on the {split} set")
    panels[0].legend(loc="lower right", frameon=False, fontsize="small")
    figure.savefig(path, dpi=90)


def as_table(results: dict[str, Any]) -> str:
    rows = []
    for name, found in results.items():
        means = {way: 100 * np.mean(runs, axis=0) for way, runs in found["f1"].items()}
        for step, budget in enumerate(CASES[name].budgets):
            scores = (f"{means[way][step]:.1f}" if way in means else "" for way in WAYS)
            gain = 100 * np.array(found["gain_over_random"][step])
            interval = "{:+.1f} ({:+.1f} to {:+.1f})".format(*gain)
            rows.append([CASES[name].title, f"{budget:,}", *scores, interval])
    return table(["Case", "Tokens", *WAYS, "Gain over random"], rows)


def main() -> None:
    parser = parser_for(__doc__, "metrics/annotation")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--seeds", type=int, default=3)
    given, results = parser.parse_args(), {}
    for name in given.cases:
        corpora = read_case(CASES[name], given.split, given.mirror)
        results[name] = measure(CASES[name], *corpora, given.seeds)
    publish(given.output, f"annotation_curves-{given.split}", as_table(results), results)
    plot(results, given.split, given.output / "annotation_curves.png")


if __name__ == "__main__":
    main()
