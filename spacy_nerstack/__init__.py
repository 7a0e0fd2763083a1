"""Fast entity taggers for spaCy. spaCy finds the components through entry points.

The names below are imported on first use, since every `spacy.load` imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spacy_nerstack.corpus.options import ReadOptions
    from spacy_nerstack.hmm.transformation import Transformation
    from spacy_nerstack.pipeline.explanation import explain
    from spacy_nerstack.pipeline.missed_entities import why_not
    from spacy_nerstack.pipeline.reader import read_gold
    from spacy_nerstack.tasks.distill.run import distill
    from spacy_nerstack.tasks.outcomes import evaluate
    from spacy_nerstack.tasks.redact.redactor import Redactor, redact
    from spacy_nerstack.tasks.tagger import Tagger
    from spacy_nerstack.tasks.train.run import train

__all__ = [
    "ReadOptions",
    "Redactor",
    "Tagger",
    "Transformation",
    "distill",
    "evaluate",
    "explain",
    "read_gold",
    "redact",
    "train",
    "why_not",
]

_HOMES = {
    "ReadOptions": "corpus.options",
    "Redactor": "tasks.redact.redactor",
    "Tagger": "tasks.tagger",
    "Transformation": "hmm.transformation",
    "distill": "tasks.distill.run",
    "evaluate": "tasks.outcomes",
    "explain": "pipeline.explanation",
    "read_gold": "pipeline.reader",
    "redact": "tasks.redact.redactor",
    "train": "tasks.train.run",
    "why_not": "pipeline.missed_entities",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
