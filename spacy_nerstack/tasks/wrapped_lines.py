"""The one test for hard wrapping in raw files: which lines go on in the next.

It is made on a window of neighbouring lines, so prose is found after a table of contents, and a
log between two letters. In wrapped prose the next word would not have fitted a line, and lines
start and end with any word. Lists have ragged lines, and the lines of a log follow a template.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spacy_nerstack.corpus.tokens import UNSPACED_SCRIPT
from spacy_nerstack.doc_io.line_breaks import FULL, WIDTHS

WINDOW = 20  # Line breaks.
_NARROWEST, _FEWEST_BREAKS, _FULL_SHARE = 30, 5, 0.8
_SENTENCE_END = re.compile(r"""[.!?。！？؟।]["'”’»)]*$""")
_DIGITS = re.compile(r"\d+")
_TEMPLATE_PLACES, _LOG_LINES = (0, 1, 2, -1), 6


def find_wrapped(lines: Sequence[tuple[int, str]]) -> np.ndarray:
    """For each numbered line that is not blank, whether the next one continues it."""
    wrapped = np.zeros(len(lines), np.bool_)
    breaks = np.flatnonzero(np.diff([number for number, _ in lines]) == 1)
    if len(breaks) < _FEWEST_BREAKS:
        return wrapped
    texts = [text.rstrip() for _, text in lines]
    lengths = np.array(list(map(len, texts)))[breaks]
    firsts = [texts[i + 1].split(maxsplit=1)[0] for i in breaks.tolist()]
    # Text without spaces can be broken anywhere, so its lines are full to the last character.
    is_unspaced = np.array([bool(UNSPACED_SCRIPT.search(word[:20])) for word in firsts])
    needed = np.where(is_unspaced, FULL * (lengths + 2), lengths + 1 + list(map(len, firsts)))
    # A break after a sentence's end says nothing, since lists of sentences have those too.
    is_open = np.array([not _SENTENCE_END.search(texts[i][-4:]) for i in breaks.tolist()])

    def windows(values: np.ndarray) -> np.ndarray:
        return sliding_window_view(values, min(WINDOW, len(breaks)))

    widths = np.sort(windows(lengths))[:, -2]  # One line may overrun, as with a web address.
    is_full, telling = windows(needed) > FULL * widths[:, None], windows(is_open)
    n_telling = telling.sum(axis=1)
    is_prose = (widths >= _NARROWEST) & (widths <= WIDTHS[1])
    is_prose &= n_telling >= max(_FEWEST_BREAKS, telling.shape[1] // 3)
    is_prose &= (is_full & telling).sum(axis=1) >= _FULL_SHARE * n_telling
    if not is_prose.any():
        return wrapped

    def count(flags: Sequence[bool] | np.ndarray) -> np.ndarray:
        return (windows(np.asarray(flags)) & telling).sum(axis=1)

    words = [_DIGITS.sub("0", text).split() for text in texts]
    is_templated = _follows_template(words)
    is_prose &= 2 * count(is_templated[breaks + 1]) < n_telling
    n_small_inside = count([words[i][-1][0].islower() for i in breaks.tolist()])
    is_prose &= 3 * count([word[0].islower() for word in firsts]) >= n_small_inside
    window, place = (is_full & is_prose[:, None]).nonzero()
    wrapped[breaks[window + place]] = True
    # A window may reach from prose into a log, whose lines follow a template many at a time.
    n_templated = np.convolve(is_templated, np.ones(_LOG_LINES, np.int64), "valid")
    in_log = np.convolve(n_templated == _LOG_LINES, np.ones(_LOG_LINES - 1, np.int64)) > 0
    wrapped[:-1] &= (is_free := ~in_log)
    if is_prose.any():
        # Where windows have found most of the lines that fill one width, the others wrap too.
        width = np.median(widths[is_prose])
        filling = breaks[(needed > FULL * width) & (FULL * lengths <= width) & is_free[breaks]]
        wrapped[filling] |= 2 * wrapped[filling].sum() > len(filling)
    return wrapped


def _follows_template(lines: Sequence[list[str]]) -> np.ndarray:
    """For each line, whether it has a word in a place where most of that word's many uses are."""
    anywhere = Counter(word for words in lines for word in words)
    found = np.zeros(len(lines), np.bool_)
    for place in _TEMPLATE_PLACES:
        own = [words[place] if len(words) > max(place, 1) else "" for words in lines]
        counts = Counter(filter(None, own))
        # A number may stand in several places of a template, so it need only fill this one.
        fixed = {w for w, n in counts.items() if n > 2 and 2 * n > min(anywhere[w], len(lines))}
        found |= [word in fixed for word in own]
    return found
