"""What models that have not learnt a text make of it, for every text of a corpus."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched

import numpy as np
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.initialize import init_nlp
from thinc.api import Config

from spacy_nerstack.corpus.annotated_text import AnnotatedText, Spans
from spacy_nerstack.corpus.quotes import cuts_word
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.doc_io.spacy_internals import run_updates, save_docs
from spacy_nerstack.evaluation.suspects import LEAST_PROBABILITY, Opinion
from spacy_nerstack.files.drafts import scratch_folder
from spacy_nerstack.sequences.document_folds import DocumentFolds
from spacy_nerstack.tasks.out_of_fold import Trial
from spacy_nerstack.tasks.prepare import Prepared
from spacy_nerstack.tasks.tagger import Tagger
from spacy_nerstack.tasks.train import folder
from spacy_nerstack.tasks.train.cross_validation import without_dev_set

_TEXTS_AT_A_TIME = 50  # So low a floor lists many spans for each token.


def tag_out_of_fold[T](
    config: Config,
    data: Prepared,
    texts: Sequence[AnnotatedText],
    seed: int,
    work: Callable[[Tagger, list[Doc], list[AnnotatedText]], Iterable[T]],
) -> dict[int, T]:
    """What `work` gives for each text, by its place. One without annotation has nothing."""
    docs = data.docs([replace(text, is_chosen=False) for text in texts])
    split = DocumentFolds.of(*read_examples(Example(doc, doc) for doc in docs), seed)
    if not split.n_held:
        raise ValueError("There is too little annotation to check one part by the others.")
    with scratch_folder() as scratch:
        save_docs(docs, scratch / "train.spacy")
        nlp = init_nlp(folder.pointing_to(scratch, without_dev_set(config)))
        tagger = Tagger(nlp)
        if tagger.deciding is None:
            raise ValueError("This model gives no probabilities. Use --model joint, ner or stack.")
        trials = [Trial(tagger, split.folds != fold) for fold in range(split.folds.max() + 1)]
        run_updates(nlp)

    def judge(places: Sequence[int], tagger: Tagger) -> dict[int, T]:
        results: dict[int, T] = {}
        for some in batched(places, _TEXTS_AT_A_TIME, strict=False):
            fresh = [without_annotation(docs[place], nlp.vocab) for place in some]
            found = work(tagger, fresh, [texts[place] for place in some])
            results.update(zip(some, found, strict=True))
        return results

    results: dict[int, T] = {}
    with tagger.cache_features():
        for fold, trial in enumerate(trials):
            results |= trial.run(partial(judge, np.flatnonzero(split.folds == fold).tolist()))
    return results


def on_tokens(text: AnnotatedText) -> Spans:
    """The spans. One that the tokenizer cannot give, through no slip, gets its whole tokens."""

    def widened(span: LabelledRange) -> LabelledRange:
        touched = text.tokens.touching(span)
        if not touched or cuts_word(text.text, span.start) or cuts_word(text.text, span.end):
            return span
        return text.tokens.in_characters(LabelledRange(touched.start, touched.stop, span.label))

    return list(map(widened, text.spans))


def opinions_of(
    tagger: Tagger, docs: Sequence[Doc], texts: Sequence[AnnotatedText]
) -> Iterator[Opinion]:
    assert tagger.deciding is not None
    reading, prediction, *_ = tagger.trace(docs, tagger.deciding, LEAST_PROBABILITY)
    assert prediction is not None and prediction.spans is not None
    spans, _, won = tagger.deciding.writer.with_cutoff(0.0).decide(prediction, prediction.spans)
    offsets, labels = reading.batch.docs, list(prediction.labels)
    bounds = np.vstack([np.column_stack([text.tokens.starts, text.tokens.ends]) for text in texts])
    bounds = bounds[reading.token_indices]
    rows = np.column_stack(
        [bounds[spans.bounds[:, 0], 0], bounds[spans.bounds[:, 1] - 1, 1], spans.bounds[:, 2]]
    )
    owners = spans.bounds[:, 1].searchsorted(offsets, "right")
    for number, text in enumerate(texts):
        own, tokens = slice(*owners[number : number + 2]), slice(*offsets[number : number + 2])
        annotated = on_tokens(text)
        is_kept = won[own] | (
            np.isin(rows[own, 0], [span.start for span in annotated])
            & np.isin(rows[own, 1], [span.end for span in annotated])
        )
        kept = [LabelledRange(a, b, labels[k]) for a, b, k in rows[own][is_kept].tolist()]
        winners = [span for span, has_won in zip(kept, won[own][is_kept], strict=True) if has_won]
        yield Opinion(
            dict(zip(kept, spans.probabilities[own][is_kept].tolist(), strict=True)),
            winners,
            bounds[tokens],
            spans.in_entity[tokens],
        )
