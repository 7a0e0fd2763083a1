"""The one account of input that no reader used: what stops a command, and what is only listed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from spacy_nerstack.corpus.findings import Findings
from spacy_nerstack.files.outputs import printable

NOT_READ = "Not read: "
_NAMES_SHOWN = 12


def refuse_unused_annotation(logs: Sequence[Findings]) -> None:
    """Raise ValueError if a field that was not read holds annotation of its text."""
    for findings in logs:
        for (kind, name), (line, used) in findings.rivals.items():
            raise findings.error(
                line,
                f"the {kind} {name!r} holds annotation that fits the text, but the entities are "
                f"read from {used!r}. Choose with --spans-key {_argument(name)} or --spans-key "
                f"{_argument(used)}, or pass --ignore {_argument(name)}.",
            )


def summaries(logs: Sequence[Findings]) -> Iterator[str]:
    """One line on the entities that were found by their words, and one on all that is unread."""
    quotes = sum((findings.quotes for findings in logs), Counter[str]())
    if quotes:
        yield (
            f"entities looked up by their words: {quotes['placed']:,} placed, "
            f"{quotes['ambiguous']:,} ambiguous and so unknown, "
            f"{quotes['absent']:,} not in their text"
        )
    unread: dict[str, dict[str, None]] = defaultdict(dict)
    for findings in logs:
        for kind, name in findings.unread:
            unread[kind][name] = None
    if unread:
        parts = (_listed(kind, list(names)) for kind, names in unread.items())
        yield printable(f"{NOT_READ}{'; '.join(parts)}.")


def _listed(kind: str, names: Sequence[str]) -> str:
    shown = ", ".join(name if name.isdigit() else repr(name[:60]) for name in names[:_NAMES_SHOWN])
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return f"the {kind}{'s' if len(names) > 1 else ''} {shown}{more}"


def _argument(name: str) -> str:
    return repr(name) if " " in name else name
