"""The component `nerstack_hmm`: a `hmm.ensemble.Ensemble` in a spaCy pipeline."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.corpus.word_lists import read_word_lists
from spacy_nerstack.doc_io.doc_reader import Reading
from spacy_nerstack.doc_io.doc_writer import DocWriter, Prediction
from spacy_nerstack.hmm.annotation import digest
from spacy_nerstack.hmm.ensemble import Ensemble, EnsembleConfig
from spacy_nerstack.lattice.spans import Spans
from spacy_nerstack.pipeline.batch_fitted import BatchFittedPipe
from spacy_nerstack.pipeline.defaults import Scorer
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.documents import MIN_DOCUMENTS
from spacy_nerstack.storage.ensemble import SavedEnsemble, dump_ensemble, load_ensemble
from spacy_nerstack.storage.line_starts import dump_line_starts, load_line_starts

TAGS_EXTENSION = "member_tags"


class HmmEnsemble(BatchFittedPipe):
    """TnT taggers on several transformations of one corpus.

    A stacker asks for their votes directly, so by default this leaves Docs alone, at no cost.
    """

    kind = "TnT ensemble"

    def __init__(
        self,
        name: str,
        config: EnsembleConfig,
        *,
        entities_from: str | None,
        store_tags: bool,
        writer: DocWriter,
        scorer: Scorer | None,
    ) -> None:
        super().__init__(name, writer=writer, scorer=scorer if entities_from else None)
        # The members of `per_label`, "name:LABEL", are known only after fitting.
        if entities_from and not entities_from.startswith(tuple(config.members)):
            raise _no_such_member(entities_from, list(config.members))
        self.config, self.entities_from, self.store_tags = config, entities_from, store_tags

    @property
    def fit(self) -> SavedEnsemble:
        return self.require_fit()

    @property
    def ensemble(self) -> Ensemble:
        return self.fit.ensemble

    @property
    def fitted_labels(self) -> tuple[str, ...]:
        return self.ensemble.labels if self.fitted else ()

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
        word_lists: list[str] | None = None,
        restore_case: bool = True,
        min_documents: int = MIN_DOCUMENTS,
        min_sentences: int | None = None,
    ) -> None:
        """Fit every member. Counting takes one pass.

        `restore_case` adds a truecaser for Docs in one case. Numbers, affixes and tag names from
        fewer than `min_documents` are left out of the model, since they could give rare words away.
        Configs may call that setting `min_sentences`.
        """
        lists = read_word_lists(word_lists)
        if lists and not any(member.listed for member in self.config.members.values()):
            raise ValueError(
                f"No member of '{self.name}' would use the word lists. Add \"+ word_lists\" to one."
            )

        def fit(examples: list[Example], batch: Batch, gold: Gold) -> None:
            ensemble = Ensemble.fit(
                self.config,
                batch,
                gold,
                lists,
                min_documents=min_documents if min_sentences is None else min_sentences,
                restore_case=restore_case,
            )
            self._set_fit(SavedEnsemble.of(ensemble, digest(batch, gold)))

        self.fit_corpus(get_examples, nlp, labels, fit)

    def _set_fit(self, fit: SavedEnsemble) -> None:
        names = [member.name for member in fit.ensemble.members]
        if self.entities_from and self.entities_from not in names:
            raise _no_such_member(self.entities_from, names)
        self.fitted = fit

    def __call__(self, doc: Doc) -> Doc:
        return doc if self.is_idle and self.is_fitted else super().__call__(doc)

    def pipe(self, stream: Iterable[Doc], **settings: Any) -> Iterator[Doc]:
        # Even when unfitted: a disabled `entity_ruler` pipes its patterns through as it loads.
        return iter(stream) if self.is_idle else super().pipe(stream, **settings)

    @property
    def is_idle(self) -> bool:
        return not (self.entities_from or self.store_tags)

    @property
    def needs_docs(self) -> bool:
        return self.store_tags

    def predict_reading(self, reading: Reading, floor: float) -> Prediction:
        keep = self.writer.keeps_entities
        self.constrain(reading, self.fitted_labels)
        if not self.entities_from:
            return Prediction(reading, self.fitted_labels, None, None)
        members, batch = self.ensemble.members, reading.batch
        place = [member.name for member in members].index(self.entities_from)
        bounds = members[place].tagset.entities(self.ensemble.vote(batch)[place], batch.sentences)
        wanted = bounds[:, 2] >= 0
        if keep:
            tokens, owners = bilou.span_tokens(bounds[:, 0], bounds[:, 1])
            wanted[owners[reading.preset[reading.token_indices[tokens]]]] = False
        return Prediction(
            reading, self.fitted_labels, Spans(bounds, np.ones(len(bounds))).only(wanted), None
        )

    def set_annotations(
        self, docs: Sequence[Doc], prediction: Prediction, cutoff: float | None = None
    ) -> None:
        if self.store_tags:
            for doc in docs:
                doc._.set(TAGS_EXTENSION, self.member_tags(doc))
        super().set_annotations(docs, prediction)

    def member_tags(self, doc: Doc) -> dict[str, list[str]]:
        """Each member's tag for each token. Whitespace tokens get the empty string."""
        self.refit()
        self.constrain(reading := self.read([doc]), self.fitted_labels)
        places = np.full((len(self.ensemble.members), len(doc)), -1)
        places[:, reading.token_indices] = self.ensemble.vote(reading.batch)
        return {
            member.name: np.array([*member.tagset.names, ""], object)[own].tolist()
            for member, own in zip(self.ensemble.members, places, strict=True)
        }

    def get_state(self, folder: Path | None = None) -> dict[str, Any]:
        return dump_ensemble(self.fit) | dump_line_starts(self.line_starts)

    def set_state(self, state: dict[str, Any], version: int, folder: Path | None = None) -> None:
        self._set_fit(load_ensemble(state, version, self.config))
        self.line_starts = load_line_starts(state, version)


def _no_such_member(name: str, names: Sequence[str]) -> ValueError:
    return ValueError(f"entities_from is {name!r}, but the members are {', '.join(names)}.")


# On import, since a component that is unpickled never runs its constructor.
if not Doc.has_extension(TAGS_EXTENSION):
    Doc.set_extension(TAGS_EXTENSION, default=None)
