"""From the unannotated pool, in files of any size, to the few sentences worth suggesting."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, islice

from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.evaluation import selection
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.pipeline.stacker import TableStacker
from spacy_nerstack.tasks.input_files import InputFile
from spacy_nerstack.tasks.progress import Progress
from spacy_nerstack.tasks.raw_text import BadRecord, Chunk, RawRecord, RecordReader
from spacy_nerstack.tasks.streaming import checked_records
from spacy_nerstack.tasks.suggest.candidates import (
    Sentence,
    ranking_component,
    read_sentences,
    sentence_words,
)
from spacy_nerstack.tasks.tagger import Tagger

SHORTLIST = 50_000  # At least this many sentences stay in memory for the final choice.


def read_pool(
    nlp: Language, sources: Iterable[InputFile], reader: RecordReader, progress: Progress
) -> Iterator[Sentence]:
    """Tag the pool's sentences. Annotation files give their tokens, but not their labels."""
    pipeline = Tagger(nlp, takes_over=True)
    for source in sources:
        if source.is_annotation and reader.input_format is None:
            gold = read_gold(source.path, nlp, ReadOptions(encoding=reader.encoding))
            for docs in batched(map(without_annotation, gold), 200, strict=False):
                yield from (s.with_meta(file=source.name) for s in read_sentences(pipeline, docs))
            progress.advance(source.size())
            continue
        for chunk in reader.chunks(source):
            yield from _read_records(pipeline, chunk, checked_records(nlp, reader, chunk), progress)
            progress.note_reading(chunk.file, chunk.reading)
            progress.advance(chunk.n_bytes)


def _read_records(
    tagger: Tagger, chunk: Chunk, records: Iterable[RawRecord | BadRecord], progress: Progress
) -> list[Sentence]:
    records, file = list(records), chunk.file
    progress.report(record for record in records if isinstance(record, BadRecord))
    texts = {r.line: chunk.unwrapped(r.text) for r in records if isinstance(r, RawRecord)}
    for line, text in list(texts.items()):
        try:
            text.encode()
            if len(text) > tagger.nlp.max_length:
                tagger.nlp.make_doc(text)  # For its message.
        except ValueError as error:
            progress.report([BadRecord(file, line, str(error))])
            del texts[line]
    with tagger.zone(own := list(texts.values())):
        lines, sentences = list(texts), list(read_sentences(tagger, own) if own else ())
    return [
        s.with_meta(file=file, line=lines[s.doc_number], offset=s.start_char) for s in sentences
    ]


def choose_sentences(
    nlp: Language, pool: Iterable[Sentence], annotated: Sequence[Doc], count: int, *, agreed: bool
) -> list[Sentence]:
    """The best `count` sentences that repeat neither each other nor what is annotated."""
    has_members = isinstance(ranking_component(Tagger(nlp))[1], TableStacker)
    if agreed:
        pool = filter(_keeps_its_likely_spans, pool)
    shortlist = _shortlist(pool, selection.certainty if agreed else selection.doubt, count)
    candidates, known = [sentence.candidate for sentence in shortlist], sentence_words(annotated)
    if agreed:
        ranking = selection.by_certainty(candidates, known, 1 if has_members else selection.SURE)
    else:
        ranking = selection.by_doubt(candidates, known)
    return [shortlist[n].with_meta(score=round(score, 4)) for n, score in islice(ranking, count)]


def _keeps_its_likely_spans(sentence: Sentence) -> bool:
    """Whether no threshold, decision table or later component has overruled its guesses."""
    return len(sentence.entities) == sum(chance > 0.5 for _, chance in sentence.candidate.guesses)


def _shortlist(
    pool: Iterable[Sentence], score: Callable[[selection.Candidate], float], count: int
) -> list[Sentence]:
    """The best distinct sentences. Copies take one place, or boilerplate could fill the list."""
    size = max(SHORTLIST, 10 * count)
    kept: dict[str, Sentence] = {}
    for sentence in pool:
        kept.setdefault(sentence.text, sentence)
        if len(kept) == 2 * size:
            kept = dict(heapq.nlargest(size, kept.items(), lambda item: score(item[1].candidate)))
    return list(kept.values())
