"""A Presidio recognizer that keeps every label and our confidences. It needs its extra."""

import math
from collections.abc import Mapping
from typing import Any

import spacy
from presidio_analyzer import AnalyzerEngine, LocalRecognizer, RecognizerRegistry, RecognizerResult
from presidio_analyzer.nlp_engine import SpacyNlpEngine
from spacy.language import Language

from spacy_nerstack.corpus.files import PathName
from spacy_nerstack.tasks.loading import declared_labels
from spacy_nerstack.tasks.tagger import Tagger


class NerstackRecognizer(LocalRecognizer):
    """Gives a pipeline's entities to Presidio. A ruler's have the score 1.

    `rename` gives labels Presidio's names, as in {"PER": "PERSON"}; the others keep their own.
    """

    def __init__(
        self,
        pipeline: PathName | Language,
        *,
        language: str | None = None,
        rename: Mapping[str, str] | None = None,
        cutoff: float | None = None,
    ) -> None:
        self.tagger, self.rename, self.cutoff = Tagger(pipeline), dict(rename or {}), cutoff
        nlp = self.tagger.nlp
        entities = sorted({self.rename.get(label, label) for label in declared_labels(nlp)})
        super().__init__(entities, supported_language=language or nlp.lang or "xx")

    def load(self) -> None:
        """The constructor has loaded the pipeline."""

    def analyze(
        self, text: str, entities: list[str] | None = None, nlp_artifacts: Any = None
    ) -> list[RecognizerResult]:
        (rows,) = self.tagger.find([text], self.cutoff).rows(1)
        results = (
            RecognizerResult(
                self.rename.get(label, label), start, end, 1.0 if math.isnan(value) else value
            )
            for start, end, label, value in rows
        )
        return [own for own in results if not entities or own.entity_type in entities]


def create_analyzer(pipeline: PathName | Language, **settings: Any) -> AnalyzerEngine:
    """An analyzer with this recognizer alone. Unlike Presidio's default, it downloads no model."""
    recognizer = NerstackRecognizer(pipeline, **settings)
    language = recognizer.supported_language
    engine = SpacyNlpEngine([{"lang_code": language, "model_name": "blank"}])
    engine.nlp = {language: spacy.blank("xx")}  # type: ignore[assignment]
    registry = RecognizerRegistry([recognizer], supported_languages=[language])
    return AnalyzerEngine(registry, engine, supported_languages=[language])
