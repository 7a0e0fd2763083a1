"""The second step from spans to an annotated text: making one text of all the copies of a text.

doccano writes every text into every member's file, Label Studio has an annotation for each
annotator, and Prodigy has a record for each question. Read one by one, a copy in which nobody
marked anything would teach that the text has no entities. So an empty copy counts only if its tool
says that it was submitted.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from spacy_nerstack.corpus.annotated_text import Version
from spacy_nerstack.corpus.offsets import CheckedText, describe_cut
from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.corpus.reviews import text_key


def merge_copies(files: Sequence[list[CheckedText]]) -> None:
    """Leave each text once in the files' lists, in the place of its first copy."""
    copies: dict[object, list[CheckedText]] = defaultdict(list)

    def key(text: CheckedText) -> object:
        return id(text) if text.original.keep_copy else (text.original.text, text.original.review)

    for texts in files:
        for text in texts:
            copies[key(text)].append(text)
    reviews = {
        text_key(t.original.text): t.original.review
        for own in files
        for t in own
        if t.original.review > 0
    }
    for texts in files:
        texts[:] = [_merge(own, reviews) for text in texts if (own := copies[key(text)])[0] is text]


def _merge(copies: list[CheckedText], reviews: dict[str, int]) -> CheckedText:
    """One text with the spans that every fully annotated copy has, and that no copy rejects.

    `reviews` has the texts whose disputes a round of review has settled.
    """
    if len(copies) == 1:
        return copies[0]
    annotated = [c for c in copies if c.spans or c.has_dropped or c.original.is_submitted]
    complete = [copy for copy in annotated if copy.complete]
    main = (complete or annotated or copies)[0]
    for copy in copies:
        if copy is not main:
            copy.findings.note(copy.original.line, "merged with another copy of the same text")
            copy.findings.n_sound += len(copy.spans)

    support = Counter(span for copy in complete for span in copy.spans)
    rejecting = {span: copy for copy in copies for span in copy.doubtful}
    merged = replace(main, spans={}, doubtful=set(rejecting))
    merged.complete = bool(complete) if annotated else all(copy.complete for copy in copies)
    disputed: dict[LabelledRange, CheckedText] = {}
    for copy in annotated:
        for span in copy.spans:
            if support[span] == len(complete) and span not in rejecting:
                merged.spans.setdefault(span, main.spans.get(span, main.original.line))
            else:
                disputed.setdefault(span, copy)
    merged.doubtful.update(disputed)
    if len(complete) > 1:
        merged.versions = [
            Version(c.original.annotator, c.findings.path, [*c.spans]) for c in complete
        ]
    if reviews and reviews.get(text_key(main.original.text), -1) > main.original.review:
        return merged
    # A span that cuts a token is the likeliest slip, so it is reported first.
    for span in sorted(disputed, key=lambda span: disputed[span].tokens.fits(span)):
        other = rejecting.get(span) or next(copy for copy in complete if span not in copy.spans)
        _report_dispute(span, disputed[span], other)
    return merged


def _report_dispute(span: LabelledRange, copy: CheckedText, other: CheckedText) -> None:
    words = copy.original.text[span.start : span.end]
    cause = (
        f"copies of this text disagree: {words[:60]!r} is {span.label} here, but not in "
        f"{other.findings.source(other.original.line)}"
    )
    if not copy.tokens.fits(span):
        cause = f"{describe_cut(copy.original.text, copy.tokens, span)}, and {cause}"
    copy.findings.fault(copy.spans[span], cause, counts_against_file=False)
    copy.findings.note(0, "annotators disagree; `spacy nerstack audit` lists every dispute")
