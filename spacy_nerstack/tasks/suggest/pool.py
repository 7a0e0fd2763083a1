"""From the unannotated pool, in files of any size, to the few passages worth suggesting."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, islice
from zlib import crc32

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
    Passage,
    ranking_component,
    read_passages,
    sentence_words,
)
from spacy_nerstack.tasks.tagger import Tagger

# At least this many sentences, or a tenth as many whole texts, stay in memory for the final choice.
SHORTLIST = 50_000


def read_pool(
    pipeline: Tagger, sources: Iterable[InputFile], reader: RecordReader, progress: Progress
) -> Iterator[Passage]:
    """Tag the pool. Annotation files give their tokens, but not their labels."""
    nlp, whole = pipeline.nlp, reader.as_documents
    for source in sources:
        if source.is_annotation and reader.input_format is None:
            gold = read_gold(source.path, nlp, ReadOptions(encoding=reader.encoding))
            for docs in batched(map(without_annotation, gold), 200, strict=False):
                passages = read_passages(pipeline, docs, whole=whole)
                yield from (own.with_meta(file=source.name) for own in passages)
            progress.advance(source.size())
            continue
        for chunk in reader.chunks(source):
            records = checked_records(nlp, reader, chunk)
            yield from _read_records(pipeline, chunk, records, progress, whole)
            progress.note_reading(chunk.file, chunk.reading)
            progress.advance(chunk.n_bytes)


def _read_records(
    tagger: Tagger,
    chunk: Chunk,
    records: Sequence[RawRecord | BadRecord],
    progress: Progress,
    whole: bool,
) -> list[Passage]:
    file = chunk.file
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
        lines, sentences = list(texts), list(read_passages(tagger, own, whole=whole) if own else ())
    return [
        s.with_meta(file=file, line=lines[s.doc_number], offset=s.start_char) for s in sentences
    ]


def choose_passages(
    tagger: Tagger,
    pool: Iterable[Passage],
    annotated: Sequence[Doc],
    count: int,
    *,
    agreed: bool = False,
    whole: bool = False,
) -> list[Passage]:
    """The best `count` passages that repeat neither each other nor what is annotated."""
    known, size = sentence_words(annotated, whole=whole), max(SHORTLIST // 10**whole, 10 * count)
    if not tagger.nlp.pipeline:  # A checksum draws the shortlist at random.
        shortlist = _shortlist(pool, lambda own: crc32(" ".join(own.words).encode()), size)
        ranking = selection.by_variety([own.candidate for own in shortlist], known)
    elif agreed:
        shortlist = _shortlist(filter(_keeps_its_likely_spans, pool), selection.certainty, size)
        least = 1 if isinstance(ranking_component(tagger), TableStacker) else selection.SURE
        ranking = selection.by_certainty([own.candidate for own in shortlist], known, least)
    else:
        shortlist = _shortlist(pool, selection.doubt, size)
        ranking = selection.by_doubt([own.candidate for own in shortlist], known)
    return [shortlist[n].with_meta(score=round(score, 4)) for n, score in islice(ranking, count)]


def _keeps_its_likely_spans(sentence: Passage) -> bool:
    """Whether no threshold, decision table or later component has overruled its guesses."""
    return len(sentence.entities) == sum(chance > 0.5 for _, chance in sentence.candidate.guesses)


def _shortlist(
    pool: Iterable[Passage], score: Callable[[selection.Candidate], float], size: int
) -> list[Passage]:
    """The best distinct sentences. Copies take one place, or boilerplate could fill the list."""
    kept: dict[str, Passage] = {}
    for sentence in pool:
        kept.setdefault(sentence.text, sentence)
        if len(kept) == 2 * size:
            kept = dict(heapq.nlargest(size, kept.items(), lambda item: score(item[1].candidate)))
    return list(kept.values())
