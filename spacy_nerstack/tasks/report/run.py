"""From saved pipelines and an annotation file to the page: `spacy nerstack report`."""

import os
from collections.abc import Sequence
from pathlib import Path

from spacy.vocab import Vocab

from spacy_nerstack.corpus.account import NOT_READ
from spacy_nerstack.corpus.files import Notify, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.tokenizers import FineTokenizer
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.files.outputs import atomic_output, check_output, is_unedited, printable
from spacy_nerstack.pipeline.reader import print_warning
from spacy_nerstack.tasks.outcomes import GoldCorpus
from spacy_nerstack.tasks.prepare import prepare
from spacy_nerstack.tasks.report.gold import GoldText
from spacy_nerstack.tasks.report.models import ReportedModel
from spacy_nerstack.tasks.report.page import Summary, render_report
from spacy_nerstack.tasks.report.systems import measure_system
from spacy_nerstack.tasks.report.verdict import caveats, verdict


def write_report(
    models: Sequence[ReportedModel], gold: Path, output: Path, options: ReadOptions, show: Notify
) -> None:
    files = list_files(gold)
    inputs = list_files([gold, *(path for model in models for path in model.train)])
    check_output(output, inputs, is_unedited)
    repairs: list[str] = []

    def notify(message: str) -> None:
        print_warning(message)
        if not message.startswith(NOT_READ):
            repairs.append(message)

    options.check_declared(files)
    # Raw text is cut finely, so that no pipeline's own tokens make faults in the gold.
    corpus = GoldCorpus(
        prepare(files, vocab := Vocab(), FineTokenizer(vocab), options, notify).docs()
    )
    if not corpus.entities:
        raise ValueError(f"{gold} has no entities to score against.")
    systems = []
    for model in models:
        systems.append(
            system := measure_system(model, model.pipeline.load(), corpus, gold, options)
        )
        inputs += system.training.paths if system.training else []
        show(printable(f"{system.name}: F1 {100 * phrase_scores(system.outcome).f1:.2f}"))
    is_stored = all(file.suffix == ".spacy" for file in files)
    is_cut = not is_stored and any(text.tokens.sentence_marks for text in corpus.texts)
    summary = Summary(
        gold.resolve().name,
        verdict(systems),
        list(caveats(systems, files, options)),
        _without_folder(repairs, files),
        options.sentences_per_doc if is_cut else None,
    )
    for caveat in summary.caveats:
        print_warning(caveat)
    page = render_report(summary, GoldText(corpus.reading), systems)
    with atomic_output(output, inputs, is_unedited) as draft:
        draft.write_text(page, encoding="utf-8")
    show(printable(summary.verdict))
    show(printable(f"Wrote {output}"))


def _without_folder(messages: Sequence[str], files: Sequence[Path]) -> list[str]:
    """The messages without the files' folder, since the page may be passed on."""
    folder = os.path.commonpath([file.absolute().parent for file in files])
    return [message.replace(printable(folder + os.sep), "") for message in messages]
