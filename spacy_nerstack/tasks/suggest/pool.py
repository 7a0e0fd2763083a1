"""From files of any size to the few sentences worth suggesting."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.evaluation import selection
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.pipeline.stacker import TableStacker
from spacy_nerstack.tasks.raw_text import Problem, RecordReader, Source, is_annotation
from spacy_nerstack.tasks.suggest.candidates import (
    Sentence,
    ranking_component,
    read_sentences,
    sentence_words,
)
from spacy_nerstack.tasks.tag.stream import BoundedVocab

SHORTLIST = 50_000  # At least this many sentences stay in memory for the final choice.
Located = tuple[Sentence, dict[str, Any]]  # With where it comes from.


def read_pool(
    nlp: Language,
    sources: Iterable[Source],
    reader: RecordReader,
    complain: Callable[[Problem], None],
    advance: Callable[[int], object],
) -> Iterator[Located]:
    """Annotation files give their tokens and sentences; their labels are not looked at."""
    vocab = BoundedVocab(nlp)
    for source in sources:
        if is_annotation(source.path) and reader.input_format is None:
            gold = read_gold(source.path, nlp, ReadOptions(encoding=reader.encoding))
            for docs in minibatch(map(without_annotation, gold), size=200):
                yield from ((found, {"file": source.name}) for found in read_sentences(nlp, docs))
            advance(source.path.stat().st_size)
            continue
        for chunk in reader.chunks(source):
            with vocab.zone(sum(len(record) for _, record in chunk.records)):
                docs, lines = [], []
                for line, record in chunk.records:
                    parsed = reader.parse(chunk, line, record)
                    if isinstance(parsed, Problem):
                        complain(parsed)
                        continue
                    try:
                        docs.append(nlp.make_doc(parsed[0]))
                        lines.append(line)
                    except ValueError as error:
                        complain(Problem(source.name, line, str(error)))
                sentences = list(read_sentences(nlp, docs)) if docs else []
            for found in sentences:
                line, offset = lines[found.doc_number], found.start_char
                yield found, {"file": source.name, "line": line, "offset": offset}
            advance(chunk.n_bytes)


def choose_tasks(
    nlp: Language, pool: Iterable[Located], annotated: Sequence[Doc], count: int, *, agreed: bool
) -> list[dict[str, Any]]:
    """The best `count` sentences that repeat neither each other nor what is annotated."""
    has_members = isinstance(nlp.get_pipe(ranking_component(nlp)), TableStacker)
    if agreed:  # A threshold, the table or a later component may have overruled the guesses.
        pool = (located for located in pool if _stands_as_guessed(located[0]))
    shortlist = _shortlist(pool, selection.certainty if agreed else selection.doubt, count)
    candidates, known = [sentence.candidate for sentence, _ in shortlist], sentence_words(annotated)
    if agreed:
        ranking = selection.by_certainty(candidates, known, 1 if has_members else selection.SURE)
    else:
        ranking = selection.by_doubt(candidates, known)
    return [
        shortlist[number][0].task({**shortlist[number][1], "score": round(score, 4)})
        for number, score in islice(ranking, count)
    ]


def _stands_as_guessed(sentence: Sentence) -> bool:
    return len(sentence.entities) == sum(chance > 0.5 for _, chance in sentence.candidate.guesses)


def _shortlist(
    pool: Iterable[Located], score: Callable[[selection.Candidate], float], count: int
) -> list[Located]:
    """Copies take one place, or boilerplate could fill the list."""
    size = max(SHORTLIST, 10 * count)
    kept: dict[str, Located] = {}
    for located in pool:
        kept.setdefault(located[0].text, located)
        if len(kept) == 2 * size:
            kept = dict(
                heapq.nlargest(size, kept.items(), lambda item: score(item[1][0].candidate))
            )
    return list(kept.values())
