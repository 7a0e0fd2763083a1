"""From a user's annotation to `AnnotatedText`s, read once: where every command on gold starts."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.files import Notify, Paths, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.reading import collector_paused
from spacy_nerstack.doc_io.gold import to_doc
from spacy_nerstack.doc_io.gold_reading import Origin, read_origins, warn_of_a_list
from spacy_nerstack.doc_io.retokenizing import Tokenizer, as_text, need_tokenizing, offsets_by
from spacy_nerstack.doc_io.spacy_internals import save_docs
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZERS, FineTokenizer
from spacy_nerstack.files.outputs import atomic_output, is_unedited
from spacy_nerstack.pipeline.reader import print_warning, tokenizer_only
from spacy_nerstack.tasks.tokenizer_choice import TokenizerChoice


class Prepared(NamedTuple):
    texts: list[AnnotatedText]
    vocab: Vocab
    choice: TokenizerChoice

    @property
    def tokenizer(self) -> Tokenizer:
        return self.choice.tokenizer

    @collector_paused()
    def docs(self, texts: Sequence[AnnotatedText] | None = None) -> list[Doc]:
        """The gold Docs of the texts, or of some of them."""
        return [to_doc(text, self.vocab) for text in (self.texts if texts is None else texts)]

    def on_own_tokens(self) -> Prepared:
        """A copy without those gold tokens that a pipeline of this tokenizer would not get."""
        needs, tokenize = (
            need_tokenizing(self.texts, self.tokenizer, self.vocab.lang),
            offsets_by(self.tokenizer),
        )
        pairs = zip(self.texts, needs, strict=True)
        texts = [t.on_tokens(tokenize(t.text)) if need and not t.is_raw else t for t, need in pairs]
        return self._replace(texts=texts)

    def alike(self, origins: Sequence[Origin], options: ReadOptions) -> Prepared:
        """Read another split, with the same tokenizer, and as nested only if this one is."""
        if options.overlap == "auto":
            is_nested = any(text.placement.inner for text in self.texts)
            options = replace(options, overlap="nested" if is_nested else "unknown")
        return prepare(origins, self.vocab, self.tokenizer, options)


@collector_paused()
def prepare(
    origins: Sequence[Origin],
    vocab: Vocab,
    tokenizer: Tokenizer,
    options: ReadOptions,
    notify: Notify = print_warning,
    *,
    choose: Callable[[list[AnnotatedText]], TokenizerChoice] | None = None,
) -> Prepared:
    """Read the annotation. `choose` may then find a tokenizer that suits it better."""
    # The fine tokenizer reads then: coarse tokens could make a sound file look all faults.
    reader = FineTokenizer(vocab) if choose else tokenizer
    gold, parsed = read_origins(
        origins, vocab, offsets_by(reader), options, notify, number_docs=True
    )
    texts = list(map(as_text, gold))
    choice = choose(texts) if choose else TokenizerChoice(tokenizer)
    if not choose or choice.block == FINE_TOKENIZERS["fine"]:
        parsed.report(notify)
        return Prepared(texts, vocab, choice)
    parsed.report(notify, tokenize := functools.cache(offsets_by(choice.tokenizer)))
    texts = [text.on_tokens(tokenize(text.text)) if text.is_raw else text for text in texts]
    return Prepared(texts, vocab, choice)


@collector_paused()
def convert_files(
    paths: Paths, output: Path, lang: str, options: ReadOptions
) -> list[AnnotatedText]:
    """Write annotation files as one .spacy file, whole or not at all."""
    files, nlp = list_files(paths), tokenizer_only(lang)
    if output.suffix != ".spacy":
        raise ValueError(f"The last argument is the output and must end in .spacy, not {output}.")
    options.check_declared(files)
    prepared = prepare(files, nlp.vocab, nlp.tokenizer, options)
    has_annotation = any(text.all_spans or text.tokens.tags for text in prepared.texts)
    if not has_annotation and not any(map(options.keeps_empty, files)):
        raise ValueError(
            "No annotation was found: no text has an entity. If that is right, pass --keep-empty."
        )
    warn_of_a_list(prepared.texts, files, print_warning)
    with atomic_output(output, files, is_unedited) as draft:
        save_docs(prepared.docs(), draft)
    return prepared.texts
