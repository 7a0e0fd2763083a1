"""Rank sentences or whole texts for `suggest`: worth annotating, or safe to take as tagged.

It works on words and probabilities alone. `tasks.suggest` gets those from a pipeline.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

REPEAT_DISCOUNT = 0.3  # What is left of the doubt about a name, each time that it is chosen.
SENTENCE_COST = 5  # In tokens, on top of the sentence's own.
DUPLICATE_SHARE = 0.6  # A sentence is a near-duplicate if this share of its trigrams is known.
LIKELY = 0.1  # A near-duplicate is still of use if a guess this likely has a new word.
SURE = 0.9  # The least certainty of a sentence that is taken as tagged.
_NUMBER = re.compile(r"\d+")


class Candidate(NamedTuple):
    """A passage, and every span in it that the model thinks might be an entity."""

    words: Sequence[str]
    guesses: Sequence[tuple[str, float]]  # The span's text and its probability.
    is_whole: bool = False  # It is a whole text.


def doubt(candidate: Candidate, times_chosen: Counter[str] | None = None) -> float:
    """The variance of the guesses, for each token that the annotator must read:

    sum of p (1 - p) REPEAT_DISCOUNT ** (times that name was chosen) / (tokens + SENTENCE_COST)

    In a whole text a name counts once, and the cost is the square root of that. Texts are asked for
    by number, and the full cost would favour short ones, which teach less.
    """
    variances = [(name, probability * (1 - probability)) for name, probability in candidate.guesses]
    cost: float = len(candidate.words) + SENTENCE_COST
    if candidate.is_whole:
        variances, cost = list(dict(sorted(variances)).items()), math.sqrt(cost)
    discounts = times_chosen or Counter()
    return sum(own * REPEAT_DISCOUNT ** discounts[name] for name, own in variances) / cost


def sureness(candidate: Candidate) -> float:
    """From 1 down to 0 as doubt grows, for a tool that shows the lowest score first."""
    return 1 / (1 + 10 * doubt(candidate))


def certainty(candidate: Candidate) -> float:
    """How sure the least sure guess is, for or against. 0 for a sentence without an entity."""
    if not any(probability > 0.5 for _, probability in candidate.guesses):
        return 0.0
    return min(max(probability, 1 - probability) for _, probability in candidate.guesses)


def by_doubt(
    candidates: Sequence[Candidate], annotated: Iterable[Sequence[str]] = ()
) -> Iterator[tuple[int, float]]:
    """Numbers of candidates with their scores, best first, given all that came before."""
    seen, times_chosen = _Trigrams(annotated), Counter[str]()
    for number, score in _best_first(len(candidates), lambda n: doubt(candidates[n], times_chosen)):
        words, guesses, _ = candidates[number]
        if seen.admit(words, [name for name, p in guesses if p >= LIKELY]):
            times_chosen.update({name for name, _ in guesses})
            yield number, score


def by_variety(
    candidates: Sequence[Candidate], annotated: Sequence[Sequence[str]] = ()
) -> Iterator[tuple[int, float]]:
    """The same without a model: first those with most of the pool's common words that are new."""
    forms = [set(_plain(candidate.words)) for candidate in candidates]
    n_having, seen = Counter(chain.from_iterable(forms)), _Trigrams(annotated)
    weights = {word: math.log(count) for word, count in n_having.items()}
    weights |= dict.fromkeys(chain.from_iterable(map(_plain, annotated)), 0.0)

    def novelty(number: int) -> float:
        cost = len(candidates[number].words) + SENTENCE_COST
        return math.fsum(map(weights.__getitem__, forms[number])) / cost

    for number, score in _best_first(len(candidates), novelty):
        if seen.admit(words := candidates[number].words, words):
            weights |= dict.fromkeys(forms[number], 0.0)
            yield number, score


def _best_first(count: int, score_of: Callable[[int], float]) -> Iterator[tuple[int, float]]:
    """Scores only fall, so one is computed again only when it comes to the top of the heap."""
    heap = sorted((-score_of(number), number) for number in range(count))
    while heap:
        stale, number = heapq.heappop(heap)
        if (score := score_of(number)) < -stale:
            heapq.heappush(heap, (-score, number))
        else:
            yield number, score


def by_certainty(
    candidates: Sequence[Candidate], annotated: Iterable[Sequence[str]] = (), least: float = SURE
) -> Iterator[tuple[int, float]]:
    """Numbers of candidates with their certainties, surest first, down to `least`."""
    seen = _Trigrams(annotated)
    for number, score in sorted(enumerate(map(certainty, candidates)), key=lambda pair: -pair[1]):
        if score >= least and seen.admit(candidates[number].words):
            yield number, score


class _Trigrams:
    """The runs of three words in some sentences, regardless of case and of numbers' values."""

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        self._known: set[tuple[str, ...]] = set()
        self._words: set[str] = set()
        for words in sentences:
            self._add(words, self._of(words))

    def admit(self, words: Sequence[str], names: Sequence[str] = ()) -> bool:
        """Add the sentence, unless most of its trigrams are known, and so is every word of `names`.

        The lines of a form differ only in their entities, and a model needs many of each line.
        """
        trigrams = self._of(words)
        is_duplicate = len(trigrams & self._known) >= DUPLICATE_SHARE * len(trigrams)
        if is_duplicate and (_folded(words) & _folded(names)) <= self._words:
            return False
        self._add(words, trigrams)
        return True

    def _add(self, words: Sequence[str], trigrams: set[tuple[str, ...]]) -> None:
        self._known |= trigrams
        self._words |= _folded(words)

    @staticmethod
    def _of(words: Sequence[str]) -> set[tuple[str, ...]]:
        plain = ["", "", *_plain(words), "", ""]
        return set(zip(plain, plain[1:], plain[2:], strict=False))


def _plain(words: Sequence[str]) -> list[str]:
    return _NUMBER.sub("0", " ".join(words).casefold()).split()


def _folded(texts: Sequence[str]) -> set[str]:
    return set(" ".join(texts).casefold().split())
