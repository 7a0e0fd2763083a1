"""From annotation files to the places where they are most likely wrong: `spacy nerstack audit`."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress
from pathlib import Path
from typing import Any

from spacy_nerstack.corpus.annotated_text import AnnotatedText
from spacy_nerstack.corpus.files import Notify, Paths, as_paths, list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.evaluation.mentions import Mentions
from spacy_nerstack.evaluation.suspects import Opinion, Suspect, find_suspects, with_mentions
from spacy_nerstack.files.outputs import check_output, is_unedited, open_output, printable
from spacy_nerstack.tasks.annotation_tools import Task, Tool, check_tasks_output, write_tasks
from spacy_nerstack.tasks.audit import findings
from spacy_nerstack.tasks.audit.annotators import describe_agreement, find_disputes, shared_texts
from spacy_nerstack.tasks.audit.findings import Finding
from spacy_nerstack.tasks.audit.opinions import on_tokens, opinions_of, tag_out_of_fold
from spacy_nerstack.tasks.sheet_output import Sheet, write_csv, write_workbook
from spacy_nerstack.tasks.train.config import Plan
from spacy_nerstack.tasks.train.cross_validation import can_cross_validate
from spacy_nerstack.tasks.train.data import check_learnable, parts_to_deal, read_data
from spacy_nerstack.tasks.train.run import collecting_garbage_rarely

_N_PRINTED = 10


@collecting_garbage_rarely()
def audit_files(
    files: Paths,
    output: Path | None,
    *,
    count: int,
    tool: Tool | None,
    options: ReadOptions,
    show: Notify,
    **settings: Any,
) -> None:
    """Print the first suspects and all disputes, and write them. `settings` are `Plan.of`'s."""

    def tell(text: str) -> None:
        show(printable(text, keep="\n"))

    inputs = list_files(files)
    if output or tool:
        _check_output(output, tool, inputs, as_paths(files))
    plan = Plan.of(**settings)
    if not can_cross_validate(plan.config, plan.reader):
        raise ValueError("This config cannot be cross-validated. Use --model joint, ner or stack.")
    data, _ = read_data(inputs, [], plan, options, tell)
    check_learnable(texts := data.texts)
    shared = shared_texts(texts)
    disputes = [(n, findings.of_dispute(texts[n], own)) for n, own in find_disputes(shared)]
    if shared:
        tell(f"{describe_agreement(shared)}\nDisputes: {len(disputes):,}.")
    for _, finding in disputes:
        tell(findings.as_lines(finding))

    tell("Checking each text with a model that has learnt only the others...")
    parts = parts_to_deal(texts)
    config = data.choice.applied_to(plan.config)
    pieces = [part for own in parts for part in own]
    opinions = tag_out_of_fold(config, data, pieces, plan.seed, opinions_of)
    ranked, mentions = rank_suspects(texts, parts, opinions)
    suspects = [(n, findings.of_suspect(texts[n], n, own, mentions)) for n, own in ranked[:count]]
    for _, finding in suspects[:_N_PRINTED]:
        tell(findings.as_lines(finding))
    tell(f"\nSuspects: {len(ranked):,}. Check them from the top, until most turn out to be right.")
    if output is None:
        tell("--output lists more of them, and with --tool makes a queue to correct.")
    elif tool:
        write_tasks(tasks := list(_queue(texts, [*suspects, *disputes])), output, tool, inputs)
        tell(
            f"Wrote {len(tasks):,} texts to {output}. Correct them, and train on the tool's export "
            "together with your files."
        )
    else:
        _write_list([finding for _, finding in (*suspects, *disputes)], output, inputs)
        tell(f"Wrote {len(suspects) + len(disputes):,} to {output}. Mend them in your own files.")


def rank_suspects(
    texts: Sequence[AnnotatedText],
    parts: Sequence[Sequence[AnnotatedText]],
    opinions: dict[int, Opinion],
) -> tuple[list[tuple[int, Suspect]], Mentions]:
    found = list(_suspects(parts, opinions))
    spans = ((place, span) for place, own in found for span in (*own.annotated, *own.likelier))
    mentions = Mentions(texts, spans)
    scored = [(place, with_mentions(suspect, place, mentions)) for place, suspect in found]
    return sorted(scored, key=lambda pair: -pair[1].log_odds), mentions


def _suspects(
    parts: Sequence[Sequence[AnnotatedText]], opinions: dict[int, Opinion]
) -> Iterator[tuple[int, Suspect]]:
    """Each with the place of its text, which `parts` has in one or more pieces."""
    pieces = (
        (place, shift, part)
        for place, own in enumerate(parts)
        for shift, part in zip(accumulate((len(p.text) for p in own), initial=0), own, strict=False)
    )
    for number, (place, shift, part) in enumerate(pieces):
        if opinion := opinions.get(number):
            as_written = dict(zip(on_tokens(part), part.spans, strict=True))
            given_up = part.tokens.touched(part.overlapping)
            winners = compress(opinion.winners, part.can_judge(opinion.winners))
            judged = [span for span in winners if given_up.isdisjoint(part.tokens.touching(span))]
            for suspect in find_suspects(list(as_written), opinion._replace(winners=judged)):
                old, new = (
                    [span._replace(start=span.start + shift, end=span.end + shift) for span in own]
                    for own in (map(as_written.__getitem__, suspect.annotated), suspect.likelier)
                )
                yield place, suspect._replace(annotated=old, likelier=new)


def _check_output(
    output: Path | None, tool: Tool | None, inputs: Sequence[Path], named: Sequence[Path]
) -> None:
    if output is None:
        raise ValueError("--tool writes a queue. Name it with --output.")
    for path in named:
        if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"{output} lies in the input folder {path}. Write elsewhere.")
    if tool:
        check_tasks_output(output, tool, inputs)
    elif output.suffix.lower() not in (".jsonl", ".csv", ".xlsx"):
        raise ValueError(
            f"--output is {output}. End it in .xlsx, .csv or .jsonl, or name a --tool."
        )
    else:
        check_output(output, inputs, is_unedited)


def _write_list(found: Sequence[Finding], output: Path, inputs: Sequence[Path]) -> None:
    cells = (map(findings.in_words(finding).get, findings.COLUMNS) for finding in found)
    rows: list[Any] = [list(findings.COLUMNS), *map(list, cells)]
    with open_output(output, inputs, is_unedited) as file:
        if output.suffix.lower() == ".xlsx":
            write_workbook(file, [Sheet("Suspects", rows, list(findings.COLUMNS.values()))])
        elif output.suffix.lower() == ".csv":
            write_csv(file, rows)
        else:
            lines = (f"{json.dumps(finding, ensure_ascii=False)}\n" for finding in found)
            file.write("".join(lines).encode(errors="backslashreplace"))


def _queue(texts: Sequence[AnnotatedText], found: Sequence[tuple[int, Finding]]) -> Iterator[Task]:
    """Each text once, as it is annotated. A disputed one has its first annotator's spans."""
    by_text = defaultdict(list)
    for place, finding in found:
        by_text[place].append(finding)
    for place, own in by_text.items():
        text = texts[place]
        meta = {"file": own[0]["file"], "line": own[0]["line"]}
        yield Task(
            text.text,
            sorted(text.versions[0].spans) if text.versions else text.all_spans,
            meta | {"suspects": " | ".join(map(findings.as_note, own))},
            list(zip(text.tokens.starts, text.tokens.ends, strict=True)),
            is_whole=True,
            review=max(text.review, 0) + 1,
        )
