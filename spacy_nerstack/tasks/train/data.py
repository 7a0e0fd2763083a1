"""The data of a run: prepared, split, checked, and described to the user."""

from collections.abc import Sequence
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold_reading import Origin, files_among, has_only_entities
from spacy_nerstack.pipeline.reader import print_warning
from spacy_nerstack.tasks.prepare import Prepared, prepare
from spacy_nerstack.tasks.preview import first_sentence
from spacy_nerstack.tasks.summary import count_entities, count_inner, describe
from spacy_nerstack.tasks.train.holdout import hold_out
from spacy_nerstack.tasks.training_data import LearntText


class Splits(NamedTuple):
    train: list[Doc]
    dev: list[Doc]  # The very list `train` if there is too little data to hold any out.
    learnt: LearntText  # What of the dev set is in `train` too.


def read_data(
    train: Sequence[Origin],
    dev: Sequence[Origin],
    nlp: Language,
    options: ReadOptions,
    may_refine: bool,
    show: Notify,
) -> tuple[Prepared, list[AnnotatedText]]:
    """The training data, with the tokenizer that suits it, and the dev texts."""
    options.check_declared(files_among([*train, *dev]))
    data = prepare(train, nlp.vocab, nlp.tokenizer, options, may_refine=may_refine)
    if data.shortfall:
        show(
            f"Tokenizer: fine, since the tokens of {nlp.lang!r} {data.shortfall}. "
            "--tokenizer language keeps those."
        )
    dev_texts = data.alike(dev, options).on_own_tokens().texts if dev else []
    n_documents = sum(not text.continues for text in data.texts)
    show(f"Files: {len(files_among(train)):,}. Documents: {n_documents:,}. Language: {nlp.lang}.")
    return data.on_own_tokens(), dev_texts


def split_data(
    data: Prepared, dev: list[AnnotatedText], share: float, seed: int, show: Notify
) -> Splits:
    """Train and dev Docs. Without dev texts, `share` of the tokens are held out."""
    train = data.texts
    show(first_sentence(train))
    _check_learnable(train)
    if not dev:
        kept, dev, how = hold_out(train, share, seed)
        if count_entities(dev):
            train = kept
            show(f"Held out for dev: {how}.")
        else:
            dev = train
            print_warning(
                "too little data to hold any out. Scores and confidence come from the training "
                "data and are too high. Annotate more, or pass --dev."
            )
    show(f"Train: {describe(train)}")
    show(f"Dev:   {describe(dev)}")
    learnable, scored = count_entities(train), count_entities(dev)
    if n_inner := count_inner(train):
        show(
            f"Nested: {n_inner / learnable.total():.1%} of the entities lie inside another, so all "
            'are learnt, for doc.spans["sc"]. --overlap longest learns the outermost alone.'
        )
    train_docs = data.docs(train)
    dev_docs = train_docs if dev is train else data.docs(dev)
    learnt = LearntText(dev_docs, train_docs)
    show(learnt.describe_overlap(by_sentence=any(text.tokens.sentence_marks for text in dev)))
    if unseen := sorted(scored.keys() - learnable.keys()):
        print_warning(f"only the dev set has {', '.join(unseen)}, which cannot be learnt.")
    if unscored := sorted(learnable.keys() - scored.keys()):
        print_warning(f"the dev set has no {', '.join(unscored)}, so scores say little about that.")
    return Splits(train_docs, dev_docs, learnt)


def _check_learnable(texts: Sequence[AnnotatedText]) -> None:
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
