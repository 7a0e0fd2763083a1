"""Making one set of labels from the teacher's and the annotation's."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from spacy.tokens import Doc

from spacy_nerstack.corpus.files import Notify
from spacy_nerstack.doc_io.gold import COVERAGE_KEY, from_doc
from spacy_nerstack.evaluation.outcome import Outcome

_MIN_MATCHES = 5


def labels_in(docs: Sequence[Doc]) -> set[str]:
    return {span.label for doc in docs for span in from_doc(doc).all_spans}


def match_labels(
    teacher: Outcome, docs: Sequence[Doc], given: Mapping[str, str], show: Notify
) -> dict[str, str]:
    """The renaming that was given, and that which the teacher's entities on dev make plain.

    A label that the annotation lacks takes the name that most of its entities have there.
    """
    annotated = labels_in(docs)
    renamed, gold = dict(given), {entity.place: entity.label for entity in teacher.gold}
    for label in sorted({entity.label for entity in teacher.predicted} - {*annotated, *given}):
        names = Counter(gold.get(e.place) for e in teacher.predicted if e.label == label)
        ((name, count),) = names.most_common(1)
        if name and count >= _MIN_MATCHES and 2 * count > names.total():
            renamed[label] = name
            show(
                f"The teacher's {label} is read as {name}, like {count:,} of its {names.total():,} "
                f"in dev. --rename {label}={label} keeps it apart."
            )
    taught = {renamed.get(entity.label, entity.label) for entity in teacher.predicted} - {""}
    # Labels that are all different are a mistake, unless the files declare what they cover.
    is_declared = any(COVERAGE_KEY in doc.user_data for doc in docs)
    if taught and annotated and not is_declared and set(taught).isdisjoint(annotated):
        raise ValueError(
            f"The teacher finds {', '.join(sorted(taught))}, and the annotation has "
            f"{', '.join(sorted(annotated))}. Match them with --rename OLD=NEW. To learn both, "
            "name the annotation's with --labels."
        )
    return renamed


def declare_coverage(docs: Sequence[Doc], taught: Collection[str], show: Notify) -> None:
    """Mark the Docs as not searched for the teacher's labels of which they have no entity."""
    annotated = labels_in(docs)
    if unjudged := sorted(set(taught) - annotated):
        show(
            f"Only the teacher has {', '.join(unjudged)}: learnt, but not scored. "
            f"--rename {unjudged[0]}= drops a label."
        )
        for doc in docs:
            doc.user_data.setdefault(COVERAGE_KEY, sorted(annotated))
