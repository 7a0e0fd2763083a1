"""`audit` on corpora with corrupted labels, beside the usual score over the same predictions.

python -m benchmarks.wrong_labels --mirror DIR [--tasks meddocan] [--split dev] [--seeds 3]

One span in twenty is dropped, relabelled, moved by a token at one end, or joined by a spurious one.
The usual score of a sentence is the probability of its least likely annotated IOB tag.
"""

import random
import re
import statistics
from bisect import bisect_right
from itertools import pairwise

import numpy as np

from benchmarks import peers
from benchmarks.applied_tasks import TASKS, write_task
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack import ReadOptions
from spacy_nerstack.doc_io.gold_reading import list_origins
from spacy_nerstack.evaluation.suspects import LEAST_PROBABILITY
from spacy_nerstack.tasks.audit.opinions import opinions_of, tag_out_of_fold
from spacy_nerstack.tasks.audit.run import rank_suspects
from spacy_nerstack.tasks.train.config import Plan
from spacy_nerstack.tasks.train.data import read_data

SIZES = {"meddocan": 60, "references": 300, "snips": 1000, "cluener": 1000, "spanish-spans": 150}
SHARE = 0.05
SENTENCE_END = re.compile(r"\n|(?<= \.) ")


def corrupted(records, pattern, rng):
    """The records with wrong labels, and the text and characters of each wrong place."""
    labels, results, wrong = sorted({s[2] for _, spans in records for s in spans}), [], []
    for number, (text, spans) in enumerate(records):
        spans, words = sorted(map(tuple, spans)), [m.span() for m in re.finditer(pattern, text)]
        for span in [span for span in spans if rng.random() < SHARE]:
            (start, end, label), kind = span, rng.randrange(4)
            others = [own for own in spans if own != span or kind == 3]
            near = [word for word in words if word[1] > start and word[0] < end]
            first, last = words.index(near[0]), words.index(near[-1])
            options = [
                [None],
                [(start, end, other) for other in labels if other != label],
                [
                    (a, end, label)
                    for a, _ in words[max(first - 1, 0) : first + 2]
                    if start != a < end
                ]
                + [
                    (start, b, label)
                    for _, b in words[max(last - 1, 0) : last + 2]
                    if start < b != end
                ],
                [(a, b, rng.choice(labels)) for a, b in words if text[a:b].isalpha()],
            ][kind]
            free = [
                o for o in options if not o or all(s[1] <= o[0] or o[1] <= s[0] for s in others)
            ]
            if free:
                new = rng.choice(free)
                spans = sorted([*others, new] if new else others)
                wrong.append((number, *(new if kind == 3 else span)[:2]))
        results.append((text, spans))
    return results, wrong


def usual_scores(tagger, docs, texts):
    """For each text, its tokens' starts and the probability of each one's annotated tag."""
    reading, prediction, characters, *_ = tagger.trace(docs, tagger.deciding, LEAST_PROBABILITY)
    (bounds, chances, in_entity), labels = prediction.spans, list(prediction.labels)
    steps, begins = np.zeros((2, len(in_entity) + 1, len(labels)))
    np.add.at(begins, (bounds[:, 0], bounds[:, 2]), chances)
    np.add.at(steps, (bounds[:, 0] + 1, bounds[:, 2]), chances)
    np.add.at(steps, (bounds[:, 1], bounds[:, 2]), -chances)
    insides, starts = steps.cumsum(axis=0), characters[reading.token_indices, 0]
    for text, (first, stop) in zip(texts, pairwise(reading.batch.docs), strict=True):
        own = 1 - in_entity[first:stop]
        for span in text.spans:
            (a, b), k = starts[first:stop].searchsorted(span[:2]), labels.index(span.label)
            own[a:b] = insides[first + a : first + b, k]
            own[a : min(a + 1, b)] = begins[first + a, k]
        yield starts[first:stop], own


def average_precision(scores, wrong):
    ranked = sorted(scores, key=lambda sentence: -scores[sentence])
    ranks = [rank for rank, sentence in enumerate(ranked, 1) if sentence in wrong]
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(wrong)


def trial(records, task, seed, **settings):
    """The share of true hits among as many suspects as there are wrong places, and both APs."""
    noisy, wrong = corrupted(records, task.crfsuite_tokens, random.Random(seed))
    plan, options = Plan.of(lang=task.lang, **settings), ReadOptions(keep_empty=True)
    data, _ = read_data(list_origins(noisy)[0], [], plan, options, lambda line: None)
    numbers = [text.source.at(0).number - 1 for text in data.texts]
    cuts = [[match.end() for match in SENTENCE_END.finditer(text)] for text, _ in noisy]

    def sentence(number, at):
        return number, bisect_right(cuts[number], at)

    def both(tagger, docs, texts):
        usual = list(usual_scores(tagger, [doc.copy() for doc in docs], texts))
        return zip(opinions_of(tagger, docs, texts), usual, strict=True)

    found = tag_out_of_fold(data.choice.applied_to(plan.config), data, data.texts, plan.seed, both)
    opinions = {place: own[0] for place, own in found.items()}
    ranked, _ = rank_suspects(data.texts, [[text] for text in data.texts], opinions)
    ours, usual, hits = {}, {}, set()
    for rank, (place, suspect) in enumerate(ranked):
        number, (start, end) = numbers[place], suspect.bounds
        ours.setdefault(sentence(number, start), suspect.score)
        if rank < len(wrong):
            hits.update([w for w in wrong if w[0] == number and w[1] < end and start < w[2]][:1])
    for place, (_, (starts, chances)) in found.items():
        for at, chance in zip(starts.tolist(), chances.tolist(), strict=True):
            key = sentence(numbers[place], at)
            usual[key] = max(usual.get(key, 0), 1 - chance)
    sentences = {sentence(number, start) for number, start, _ in wrong}
    return len(hits) / len(wrong), *(average_precision(own, sentences) for own in (ours, usual))


def main():
    parser = parser_for(__doc__, "metrics/benchmark", "training/applied")
    parser.add_argument("--tasks", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--split", choices=("train", "dev"), default="train")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--encoder")
    given, rows = parser.parse_args(), []
    for name in given.tasks:
        write_task(name, folder := given.work / name, given.mirror)
        records, results = peers.read_records(folder / f"{given.split}.jsonl"), []
        for seed in range(given.seeds):
            sample = random.Random(seed).sample(records, min(SIZES[name], len(records)))
            results.append(trial(sample, TASKS[name], seed, encoder=given.encoder))
        share, ours, usual = map(statistics.mean, zip(*results, strict=True))
        rows.append([TASKS[name].title, len(sample), f"{share:.0%}", f"{ours:.2f}", f"{usual:.2f}"])
    header = ["Task", "Texts", "Hits", "Average precision", "With the usual score"]
    publish(given.output, f"wrong-labels-{given.split}", table(header, rows))


if __name__ == "__main__":
    main()
