"""The data of a run: read on the right tokens, split, checked, and described to the user."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from spacy.attrs import ENT_IOB
from spacy.language import Language
from spacy.tokens import Doc

from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.gold import IOB_BEGIN, IOB_MISSING, IOB_OUTSIDE
from spacy_nerstack.doc_io.gold_spans import is_raw_text
from spacy_nerstack.doc_io.retokenizing import on_own_tokens
from spacy_nerstack.doc_io.tokenizers import FineTokenizer
from spacy_nerstack.pipeline.reader import print_warning, read_documents
from spacy_nerstack.tasks.preview import first_sentence
from spacy_nerstack.tasks.summary import count_entities, count_inner, describe, sentences
from spacy_nerstack.tasks.tokenizer_choice import find_shortfall, has_stock_tokenizer
from spacy_nerstack.tasks.train.holdout import hold_out

Documents = list[list[Doc]]  # For each document, the Docs that it is cut into.


@dataclass(frozen=True)
class Sources:
    train: Sequence[Path]
    dev: Sequence[Path]  # None are named if the dev set is to be held out.
    options: ReadOptions

    def read(self, nlp: Language, notify: Notify) -> tuple[Documents, Documents]:
        train = read_documents(self.train, nlp, self.options, notify)
        options = like_training_data(self.options, train)
        return train, read_documents(self.dev, nlp, options, notify) if self.dev else []


def like_training_data(options: ReadOptions, train: Documents) -> ReadOptions:
    """The training data decides whether the other splits are read as nested."""
    if options.overlap != "auto":
        return options
    return replace(options, overlap="nested" if count_inner(flatten(train)) else "unknown")


def read_data(
    sources: Sources, nlp: Language, may_refine: bool, show: Notify
) -> tuple[Documents, Documents]:
    """With `may_refine`, `nlp` gets the fine tokenizer if its language's own falls short."""
    if may_refine and has_stock_tokenizer(nlp):
        train, dev = _read_choosing_tokenizer(sources, nlp, show)
    else:
        train, dev = sources.read(nlp, print_warning)
    show(f"Files: {len(sources.train):,}. Documents: {len(train):,}. Language: {nlp.lang}.")
    return _on_own_tokens(train, nlp), _on_own_tokens(dev, nlp)


def _read_choosing_tokenizer(
    sources: Sources, nlp: Language, show: Notify
) -> tuple[Documents, Documents]:
    """The fine tokenizer reads first: coarse tokens could make a sound file look all faults."""
    stock, fine = nlp.tokenizer, FineTokenizer(nlp.vocab)
    messages: list[str] = []
    nlp.tokenizer = fine
    train, dev = sources.read(nlp, messages.append)
    nlp.tokenizer = stock
    if shortfall := find_shortfall(flatten(train), nlp):
        nlp.tokenizer = fine
        show(
            f"Tokenizer: fine, since the tokens of {nlp.lang!r} {shortfall}. "
            "--tokenizer language keeps those."
        )
    elif any(map(is_raw_text, flatten(train + dev))):
        return sources.read(nlp, print_warning)
    for message in messages:
        print_warning(message)
    return train, dev


def flatten(documents: Documents) -> list[Doc]:
    return [doc for docs in documents for doc in docs]


def _on_own_tokens(documents: Documents, nlp: Language) -> Documents:
    """Raw text is left to the corpus reader, which tokenizes it in any case."""
    docs = iter(on_own_tokens([doc for doc in flatten(documents) if not is_raw_text(doc)], nlp))
    return [[doc if is_raw_text(doc) else next(docs) for doc in parts] for parts in documents]


def split_data(
    documents: Documents, dev_documents: Documents, share: float, seed: int, show: Notify
) -> tuple[list[Doc], list[Doc]]:
    """Train and dev Docs. Without dev documents, `share` of the tokens are held out."""
    train, dev = flatten(documents), flatten(dev_documents)
    show(first_sentence(train))
    _check_learnable(train)
    if not dev:
        kept, dev, how = hold_out(documents, share, seed)
        if dev and count_entities(dev):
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
    if n_inner := count_inner(train).total():
        show(
            f"Nested: {n_inner / count_entities(train).total():.1%} of the entities lie inside "
            'another, so all are learnt, for doc.spans["sc"]. --overlap longest learns the '
            "outermost alone."
        )
    seen = set(sentences(train))
    repeated = [sentence in seen for sentence in sentences(dev)]
    unit = "sentences" if any(doc.has_annotation("SENT_START") for doc in dev) else "texts"
    show(f"Overlap: {sum(repeated):,} of {len(repeated):,} dev {unit} are also in train.")

    learnable, scored = count_entities(train), count_entities(dev)
    if unseen := sorted(scored.keys() - learnable.keys()):
        print_warning(f"only the dev set has {', '.join(unseen)}, which cannot be learnt.")
    if unscored := sorted(learnable.keys() - scored.keys()):
        print_warning(f"the dev set has no {', '.join(unscored)}, so scores say little about that.")
    return train, dev


def _check_learnable(docs: Sequence[Doc]) -> None:
    iob = np.concatenate([doc.to_array(ENT_IOB) for doc in docs])
    if not count_entities(docs):
        raise ValueError(
            "The training files have no entities. If a column holds them, pass --ner-column."
        )
    if any(token.ent_iob == IOB_OUTSIDE and token.text.strip() for doc in docs for token in doc):
        return
    problem = "token of the training files is outside an entity, so a model would tag every word."
    if IOB_MISSING not in iob and np.sum(iob == IOB_BEGIN) <= len(list(sentences(docs))):
        raise ValueError(
            f"No {problem} They look like a list of names. Put those in a text file, one a line, "
            "and pass it as --word-list, beside sentences in which names are marked."
        )
    print_warning(f"no {problem} That suits fields, as in references; for names, see --word-list.")
