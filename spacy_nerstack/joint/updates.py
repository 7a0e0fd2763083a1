"""Training in the way that spaCy asks for: a batch at a time, and a model whenever one is due."""

from dataclasses import dataclass
from typing import Any

from spacy_nerstack.features.clusters import WordVectors
from spacy_nerstack.joint.fit import Fitting, training_batch
from spacy_nerstack.joint.model import Model
from spacy_nerstack.joint.training.held_out import HeldOutText
from spacy_nerstack.joint.tune import tune
from spacy_nerstack.sequences.batch import Batch, Gold

_PASSES_WITHOUT_SLICE = 6


@dataclass
class Updates:
    """Learns and tunes. A held-out slice of the corpus is tuned on, and after a while learnt."""

    fitting: Fitting
    held_out: HeldOutText | None = None
    latest: Model | None = None  # The last that `model` gave.
    is_stale: bool = False  # Something was learnt since then.
    _n_tokens_learnt: int = 0

    def learn(self, batch: Batch, gold: Gold, vectors: WordVectors | None) -> float:
        """Learn from a batch, and return the loss."""
        fitting, held = self.fitting, self.held_out and self.held_out.slice
        ready = training_batch(fitting.schema, batch, gold, fitting.settings.learner, vectors)
        loss = fitting.learn(ready._replace(learnt=~held.tokens(batch, gold)) if held else ready)
        self.is_stale = True
        self._n_tokens_learnt += ready.passes * len(batch)
        if held and self._n_tokens_learnt >= _PASSES_WITHOUT_SLICE * held.corpus_size:
            self.model(vectors)
            self.held_out = None
        return loss

    def model(self, vectors: WordVectors | None) -> Model | None:
        """The tuned model of all that has been learnt, if anything has."""
        if self.is_stale:
            model = self.fitting.model(self.latest)
            if self.held_out:
                model = tune(model, self.held_out.for_tagging(model.schema, vectors))
            self.latest, self.is_stale = model, False
        return self.latest

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle as None once trained, so that no text goes along, as with a saved model."""
        return (type(None), ()) if self.latest else super().__reduce_ex__(protocol)
