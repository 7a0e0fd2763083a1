"""Run pipelines on annotated Docs, and gather what the report shows."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_nerstack.corpus.files import Paths
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.tokenizers import create_fine_tokenizer
from spacy_nerstack.evaluation.outcome import Entity, Outcome
from spacy_nerstack.pipeline.reader import read_gold
from spacy_nerstack.pipeline.stacker import TableStacker
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.report.page import System


def read_spans_finely(paths: Paths, nlp: Language, options: ReadOptions) -> list[Doc]:
    """Gold for any pipeline. Raw text is cut finely, so that no pipeline's tokens make faults."""
    reader = Language(nlp.vocab, create_tokenizer=create_fine_tokenizer())
    return read_gold(paths, reader, options)


def measure_system(
    name: str, nlp: Language, corpus: GoldCorpus, training_name: str | None, training: Sequence[Doc]
) -> System:
    outcome, seen = corpus.run(nlp), set()
    if training:
        trained_on = GoldCorpus(training)
        known = set(_texts(trained_on, trained_on.entities))
        entities = [*outcome.gold, *outcome.predicted]
        texts = _texts(corpus, entities)
        seen = {entity for entity, text in zip(entities, texts, strict=True) if text in known}
    return System(name, outcome, training_name, seen, _members(nlp, corpus))


def short_names(paths: Sequence[str]) -> list[str]:
    """Just enough of each path to tell them apart, since the page may be passed on."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100
    parts = [part[:-1] if part[-1] == "model-best" else part for part in parts]
    depth = 1
    while len({part[-depth:] for part in parts}) < len(set(parts)):
        depth += 1
    return [Path(*part[-depth:]).as_posix() for part in parts]


def _texts(corpus: GoldCorpus, entities: Sequence[Entity]) -> list[str]:
    """Without spaces, so that two ways of tokenizing a name give the same text."""
    tokens = corpus.tokens()
    return ["".join(tokens[start:end]).replace(" ", "") for start, end, *_ in entities]


def _members(nlp: Language, corpus: GoldCorpus) -> dict[str, Outcome]:
    """A member that names no labels, or other labels than the stacker's, is scored untyped."""
    stackers = [name for name, pipe in nlp.pipeline if isinstance(pipe, TableStacker)]
    if not stackers:
        return {}
    stacker: Any = nlp.get_pipe(stackers[-1])
    later = nlp.pipe_names[nlp.pipe_names.index(stackers[-1]) :]
    docs, outcomes = list(nlp.pipe(corpus.unannotated(nlp), disable=later)), {}
    for name, found in stacker.member_entities(docs).items():
        is_typed = {entity.label for entities in found for entity in entities} <= {*stacker.labels}
        outcome = corpus.judge(
            [
                [Span(doc, start, end, label if is_typed else "") for start, end, label in entities]
                for doc, entities in zip(docs, found, strict=True)
            ]
        )
        outcomes[name] = outcome if is_typed else outcome.untyped()
    return outcomes
