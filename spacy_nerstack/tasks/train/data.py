"""The data of a run: prepared, split, checked, and described to the user."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.reviews import move_reviews
from spacy_nerstack.doc_io.doc_reader import read_examples
from spacy_nerstack.doc_io.gold_reading import Origin, files_among, has_only_entities
from spacy_nerstack.pipeline.reader import print_warning
from spacy_nerstack.sequences.document_folds import LARGEST_SHARE, N_FOLDS, DocumentFolds
from spacy_nerstack.tasks.prepare import Prepared, prepare
from spacy_nerstack.tasks.preview import first_sentence
from spacy_nerstack.tasks.summary import count_entities, count_inner, describe
from spacy_nerstack.tasks.tokenizer_choice import choose_tokenizer
from spacy_nerstack.tasks.train.config import Plan
from spacy_nerstack.tasks.train.holdout import cut_into_parts, hold_out
from spacy_nerstack.tasks.training_data import LearntText

DEV_SHARE = 0.1  # Held out where there can be no cross-validation.


class Splits(NamedTuple):
    train: list[Doc]
    dev: list[Doc]  # The very list `train` if there is too little data to hold any out.
    folds: DocumentFolds | None  # If set, `dev` is those of `train` that are scored out of fold.


def read_data(
    train: Sequence[Origin],
    dev: Sequence[Origin],
    plan: Plan,
    options: ReadOptions,
    show: Notify,
) -> tuple[Prepared, list[AnnotatedText]]:
    """The training data, with the tokenizer that suits it, and the dev texts."""
    options.check_declared(files_among([*train, *dev]))
    nlp = plan.reader
    choose = partial(choose_tokenizer, nlp=nlp) if plan.may_refine else None
    data = prepare(train, nlp.vocab, nlp.tokenizer, options, choose=choose)
    if data.choice.reason:
        show(data.choice.reason)
    dev_texts = data.alike(dev, options).on_own_tokens().texts if dev else []
    texts, dev_texts = move_reviews(data.texts, dev_texts, lambda line: show(f"Dev: {line}."))
    data = data._replace(texts=texts)
    n_documents = sum(not text.continues for text in data.texts)
    show(f"Files: {len(files_among(train)):,}. Documents: {n_documents:,}. Language: {nlp.lang}.")
    return data.on_own_tokens(), dev_texts


def split_data(
    data: Prepared, dev: list[AnnotatedText], share: float | None, seed: int, show: Notify
) -> Splits:
    """Train and dev Docs. Without dev texts or a `share` to hold out, they are cross-validated."""
    train = data.texts
    show(first_sentence(train))
    check_learnable(train)
    if n_inner := count_inner(train):
        show(
            f"Nested: {n_inner / count_entities(train).total():.1%} of the entities lie inside "
            'another, so all are learnt, for doc.spans["sc"]. --overlap longest learns the '
            "outermost alone."
        )
    if not dev and share is None and (splits := _cross_validated(data, seed, show)):
        return splits
    if not dev:
        kept, dev, how = hold_out(train, share or DEV_SHARE, seed)
        if count_entities(dev):
            train = kept
            show(f"Held out for dev: {how}.")
        else:
            dev = train
            print_warning(
                "too little data to hold any out. The scores come from the training data and are "
                "too high, and confidence is not calibrated. Annotate more, or pass --dev."
            )
    show(f"Train: {describe(train)}")
    show(f"Dev:   {describe(dev)}")
    learnable, scored = count_entities(train), count_entities(dev)
    train_docs = data.docs(train)
    dev_docs = train_docs if dev is train else data.docs(dev)
    by_sentence = any(text.tokens.sentence_marks for text in dev)
    show(LearntText(dev_docs, train_docs).describe_overlap(by_sentence=by_sentence))
    if unseen := sorted(scored.keys() - learnable.keys()):
        print_warning(f"only the dev set has {', '.join(unseen)}, which cannot be learnt.")
    if unscored := sorted(learnable.keys() - scored.keys()):
        print_warning(f"the dev set has no {', '.join(unscored)}, so scores say little about that.")
    return Splits(train_docs, dev_docs, None)


def parts_to_deal(texts: Sequence[AnnotatedText]) -> list[list[AnnotatedText]]:
    """Each text whole or, if it is most of the corpus, in parts for different folds."""
    size = sum(len(text.tokens) for text in texts)
    return [
        cut_into_parts(text, size / (4 * N_FOLDS))
        if len(text.tokens) > LARGEST_SHARE * size
        else [text] * bool(text.tokens)
        for text in texts
    ]


def _cross_validated(data: Prepared, seed: int, show: Notify) -> Splits | None:
    """All the texts, in folds. None if they are too few for that."""
    texts = [part for parts in parts_to_deal(data.texts) for part in parts]
    docs = data.docs(texts)
    folds = DocumentFolds.of(*read_examples(Example(doc, doc) for doc in docs), seed)
    if not folds.n_held:
        return None
    show(f"Train: {describe(texts)}")
    documents = {text.document for text in texts}
    is_whole = None in documents or len(documents) >= len(set(folds.groups.tolist()))
    show(
        f"All are learnt. Scored by cross-validation: {folds.is_held.sum():,} Docs, in "
        f"{folds.n_held} of {folds.folds.max() + 1} folds of "
        f"{'whole documents' if is_whole else 'parts of documents, as there are few'}."
    )
    if folds.is_fair and (n_chosen := sum(text.is_chosen for text in texts)):
        show(f"Not scored, since `suggest` chose them and they are no fair sample: {n_chosen:,}.")
    return Splits(docs, list(compress(docs, folds.is_held)), folds)


def check_learnable(texts: Sequence[AnnotatedText]) -> None:
    if not count_entities(texts):
        raise ValueError(
            "The training files have no entities. If a key or column that was not read holds them, "
            "name it with --spans-key."
        )
    if not has_only_entities(texts, or_unknown=True):
        return
    problem = "token of the training files is outside an entity, so a model would tag every word."
    n_sentences = sum(list(text.tokens.sentence_marks or [1]).count(1) for text in texts)
    is_list = sum(len(text.placement.outermost) for text in texts) <= n_sentences
    if is_list and not any(text.placement.unknown for text in texts):
        raise ValueError(
            f"No {problem} They look like a list of names. Put those in a text file, one a line, "
            "and pass it as --word-list, beside sentences in which names are marked."
        )
    print_warning(f"no {problem} That suits fields, as in references; for names, see --word-list.")
