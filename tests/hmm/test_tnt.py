"""TnT against Brants's formulas, written out with dicts and searched by enumeration."""

import functools
import itertools
import math
import statistics
from collections import Counter

import numpy as np
import pytest

from spacy_nerstack.hmm.ensemble import Ensemble, EnsembleConfig
from spacy_nerstack.hmm.transformation import Transformation
from tests.hmm.corpora import corpus, random_sentences, text

EDGE = ("edge", None)


class NaiveTnT:
    def __init__(self, sentences, min_documents):
        self.documents = {tuple(word for word, _ in sentence) for sentence in sentences}
        self.min_documents = min_documents
        self.grams, self.emissions = Counter(), Counter()
        for sentence in sentences:
            states = [EDGE, EDGE, *((tag, word[0].isupper()) for word, tag in sentence), EDGE]
            self.emissions.update(zip((word for word, _ in sentence), states[2:], strict=False))
            for a, b, c in zip(states, states[1:], states[2:], strict=False):
                self.grams.update([(c,), (b, c), (a, b, c), ("*",), (b, "*"), (a, b, "*")])
        self.words, tags = Counter(), Counter()
        for (word, (tag, _)), count in self.emissions.items():
            self.words[word] += count
            tags[tag] += count
        self.tags = sorted(tags)
        self.theta = statistics.stdev(count / tags.total() for count in tags.values())
        self.weights = [0, 0, 0]
        for gram, count in self.grams.items():
            if len(gram) == 3 and gram[-1] != "*":
                self.weights[np.argmax(self.estimates(gram, deleted=1))] += count

    def estimates(self, gram, deleted=0):
        return [
            (self.grams[part] - deleted) / max(self.grams[*part[:-1], "*"] - deleted, 1)
            for part in (gram[2:], gram[1:], gram)
        ]

    @functools.cache  # noqa: B019
    def emission(self, word, state):
        if not self.grams[state,]:
            return 0
        if word in self.words:
            return self.emissions[word, state] / self.grams[state,]
        chance = None
        for length in range(min(len(word), 10) + 1):
            suffix, alike = word[len(word) - length :], Counter()
            matches = {o for o in self.words if o[0].isupper() == state[1] and o.endswith(suffix)}
            for (other, its_state), count in self.emissions.items():
                if other in matches and self.words[other] <= 10:
                    alike[its_state] += count
            if (
                alike
                and sum(not matches.isdisjoint(d) for d in self.documents) >= self.min_documents
            ):
                seen = alike[state] / alike.total()
                chance = seen if chance is None else (seen + self.theta * chance) / (1 + self.theta)
        return chance / self.grams[state,]

    def probability(self, words, tags):
        own = [(tag, word[0].isupper()) for word, tag in zip(words, tags, strict=True)]
        states = [EDGE, EDGE, *own, EDGE]
        grams = zip(states, states[1:], states[2:], strict=False)
        moves = [np.dot(self.weights, self.estimates(gram)) for gram in grams]
        return math.prod(moves) * math.prod(map(self.emission, words, own, strict=True))


def tags_of(ensemble, *sentences):
    names = ensemble.members[0].tagset.names
    return [names[tag] for tag in ensemble.vote(text(*sentences))[0]]


def fit(sentences, beam=1000.0, min_documents=1, **settings):
    config = EnsembleConfig({"only": Transformation(**settings)}, beam)
    return Ensemble.fit(
        config, *corpus(sentences, each_a_doc=True), {}, min_documents=min_documents
    )


@pytest.mark.parametrize("min_documents", [1, 3])
@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_path_is_the_likeliest_of_all(seed, backwards, min_documents):
    sentences, step = random_sentences(seed, 80), -1 if backwards else 1
    ensemble = fit(sentences, math.inf, min_documents, backwards=backwards)
    naive = NaiveTnT(
        [[token.split("/") for token in s.split()][::step] for s in sentences], min_documents
    )
    for sentence in random_sentences(seed + 100, 25, longest=4):
        words = [token.split("/")[0] for token in sentence.split()]
        paths = itertools.product(naive.tags, repeat=len(words))
        best = max(naive.probability(words[::step], path) for path in paths)
        ours = naive.probability(words[::step], tags_of(ensemble, " ".join(words))[::step])
        assert best > 0
        assert ours == pytest.approx(best, rel=1e-4)


def test_a_sentence_whose_paths_never_merge_is_still_tagged():
    """Every word keeps two readings to the end, which overflows the search's fixed memory."""
    ensemble = fit([f"A/B-{label}" + f" A/I-{label}" * 60 for label in ("LOC", "PER")] * 20)
    tags = tags_of(ensemble, "A " * 50_000)
    assert tags[0][0] == "B"
    assert set(tags[1:]) == {f"I{tags[0][1:]}"}


def test_unknown_tokens_are_left_out():
    known = ["in/O Oslo/B-LOC today/O"] * 2
    ensemble = fit([*known, *["in/O Oslo/? today/O"] * 50])
    assert tags_of(ensemble, "in Oslo today") == ["O", "B-LOC", "O"]
    _, _, counts, _ = ensemble.members[0].tagger.counts.emissions.T
    assert sorted(counts) == [2, 52, 52]


def test_a_trigger_word_tells_on_its_neighbour():
    names = [f"{letter}x" for letter in "ABCDEFGH"]
    sentences = [f"in/O {name}/B-LOC" for name in names[:5]]
    sentences += [f"with/O {name}/B-PER" for name in names[5:]]
    assert tags_of(fit(sentences), "with Zx")[1] == "B-LOC"
    assert tags_of(fit(sentences, lexicalised=2), "with Zx", "in Zx")[1::2] == ["B-PER", "B-LOC"]


def test_prefixes_find_the_stem():
    sentences = ["Szegeden/B-LOC", "Annának/B-PER"]
    assert tags_of(fit(sentences), "Szegednek") == ["B-PER"]
    assert tags_of(fit(sentences, prefixes=True), "Szegednek") == ["B-LOC"]


def test_sharing_lets_a_word_take_another_position():
    sentences = ["saw/O Ann/B-PER Lee/I-PER go/O", "saw/O Bo/B-PER go/O"] * 3
    assert tags_of(fit(sentences), "saw Lee go")[1] == "I-PER"
    assert tags_of(fit(sentences, sharing=1.5), "saw Lee go")[1] == "B-PER"
