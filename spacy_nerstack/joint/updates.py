"""Training in the way that spaCy asks for: a batch at a time, and a model whenever one is due."""

from dataclasses import dataclass
from typing import Any

from spacy_nerstack.features.word_vectors import WordVectors
from spacy_nerstack.joint.cross_validation import CrossValidation
from spacy_nerstack.joint.fit import Fitting, training_batch
from spacy_nerstack.joint.model import Model
from spacy_nerstack.joint.tune import DevSet
from spacy_nerstack.sequences.batch import Batch, Gold


@dataclass
class Updates:
    fitting: Fitting
    held_out: DevSet | CrossValidation | None = None  # What each model is tuned on.
    latest: Model | None = None  # The last that `model` gave.
    is_stale: bool = False  # It lacks something that was learnt, or its tuning.

    def learn(self, batch: Batch, gold: Gold, vectors: WordVectors | None) -> float:
        """Learn from a batch, and return the loss."""
        if isinstance(self.held_out, CrossValidation):
            self.held_out.start_folds()
        schema, learner, self.is_stale = self.fitting.schema, self.fitting.settings.learner, True
        return self.fitting.learn(training_batch(schema, batch, gold, learner, vectors))

    def model(self, vectors: WordVectors | None) -> Model | None:
        """The tuned model of all that has been learnt, if anything has."""
        if self.is_stale:
            model = self.untuned_model()
            self.latest = self.held_out.tuned(model, vectors) if self.held_out else model
            self.is_stale = False
        return self.latest

    def untuned_model(self) -> Model:
        """The model as it was last tuned, which need not wait for any fold."""
        self.latest = self.fitting.model(self.latest)
        return self.latest

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle as None once trained, so that no text goes along, as with a saved model."""
        return (type(None), ()) if self.latest else super().__reduce_ex__(protocol)
