"""From saved pipelines and an annotation file to the page: `spacy nerstack report`."""

from collections.abc import Sequence
from pathlib import Path

from spacy_nerstack.corpus.files import Notify, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.scoring import describe_unreachable
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.outputs import atomic_output, check_output, printable, starts_like
from spacy_nerstack.pipeline.reader import print_warning
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.report.page import System, render_report
from spacy_nerstack.tasks.report.systems import measure_system, read_spans_finely, short_names
from spacy_nerstack.tasks.training_data import read_training_data

_is_report = starts_like(rb"\s*<!DOCTYPE html>.*<title>Entity report")


def write_report(
    pipelines: Sequence[SavedPipeline],
    gold: Path,
    output: Path,
    train: Sequence[Path],
    options: ReadOptions,
    show: Notify,
) -> None:
    """Without `train`, each pipeline's config may name its training data."""
    names = short_names([pipeline.name for pipeline in pipelines])
    pipelines = [pipeline.absolute() for pipeline in pipelines]
    inputs = list_files([gold, *train])
    check_output(output, inputs, _is_report)
    corpus, systems = None, []
    for name, pipeline in zip(names, pipelines, strict=True):
        nlp = pipeline.load()
        corpus = corpus or GoldCorpus(read_spans_finely(gold, nlp, options))
        if not corpus.entities:
            raise ValueError(f"{gold} has no entities to score against.")
        paths, training = read_training_data(nlp, train, options)
        inputs += paths
        training_name = ", ".join(Path(*path.parts[-2:]).as_posix() for path in paths) or None
        systems.append(measure_system(name, nlp, corpus, training_name, training))
        _summarise(systems[-1], gold, show)
    assert corpus is not None
    page = render_report(gold.resolve().name, corpus.tokens(), systems)
    with atomic_output(output, inputs, _is_report) as draft:
        draft.write_text(page, encoding="utf-8")
    show(f"Wrote {output}")


def _summarise(system: System, gold: Path, show: Notify) -> None:
    outcome = system.outcome
    line = f"{system.name}: F1 {100 * phrase_scores(outcome).f1:.2f}"
    if outcome.n_unreachable:
        line += f". {describe_unreachable(outcome.n_unreachable, len(outcome.gold))}"
    show(printable(line))
    if extra := {e.label for e in outcome.predicted} - {e.label for e in outcome.gold}:
        print_warning(f"{gold} has no {', '.join(sorted(extra))}, so those count as errors.")
