"""Small corpora as arrays, written as "Ann/B-PER sang/O". The tag ? is unknown."""

import random

import numpy as np

from spacy_nerstack.sequences.batch import Batch, Gold

LABELS = ("LOC", "PER")


def corpus(sentences, each_a_doc=False):
    pairs = [[token.rsplit("/", 1) for token in sentence.split()] for sentence in sentences]
    words, tags = zip(*(pair for sentence in pairs for pair in sentence), strict=True)
    types = list(dict.fromkeys(words))
    starts = np.cumsum([0, *map(len, pairs)])
    ids = np.array(list(map(types.index, words)), np.int32)
    spans = []
    for token, tag in enumerate(tags):
        if tag[0] == "B":
            spans.append([token, token, LABELS.index(tag[2:])])
        if tag[0] in "BI":
            spans[-1][1] += 1
    docs = starts if each_a_doc else starts[[0, -1]]
    known, covered = np.array(tags) != "?", np.ones((len(docs) - 1, len(LABELS)), bool)
    gold = Gold(LABELS, np.array(spans, np.int64).reshape(-1, 3), known, covered, (), ids * 0 - 1)
    return Batch(types, ids, docs, starts, starts), gold


def text(*sentences):
    return corpus([" ".join(f"{word}/O" for word in s.split()) for s in sentences])[0]


def random_sentences(seed, count, longest=7):
    rng, sentences = random.Random(seed), []
    for _ in range(count):
        tokens, tag = [], "O"
        for _ in range(rng.randint(1, longest)):
            tag = rng.choice(["O", "O", "B-LOC", "B-PER", "O" if tag == "O" else f"I{tag[1:]}"])
            word = "".join(rng.choices("añb", k=rng.randint(1, 4)))
            capital = rng.random() < (0.2 if tag == "O" else 0.8)
            tokens.append(f"{word.capitalize() if capital else word}/{tag}")
        sentences.append(" ".join(tokens))
    return sentences
