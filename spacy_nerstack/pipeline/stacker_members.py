"""A stacker's members: the pipeline's ensemble, and components that are already trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.doc_reader import read_docs, read_examples
from spacy_nerstack.hmm.annotation import certain_tags, digest
from spacy_nerstack.pipeline.hmm import HmmEnsemble
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.batch import Batch, Gold
from spacy_nerstack.sequences.copies import is_later_copy
from spacy_nerstack.sequences.tagsets import TagSet, bilou_tagset
from spacy_nerstack.stacking.rows import Voter
from spacy_nerstack.stacking.stacker import StackerConfig
from spacy_nerstack.storage.stacker import FittedMembers


class TrainingVotes(NamedTuple):
    """What a table learns from."""

    fitted: FittedMembers
    votes: np.ndarray  # int16 [members, tokens]
    tags: np.ndarray  # The true BILOU tags, or -1 for tokens that give no row.


@dataclass
class MemberPipes:
    """Finds the members of the stacker `owner` in its pipeline, and has them vote."""

    nlp: Language
    owner: str
    ensemble_name: str
    fixed_names: Sequence[str]

    def training_votes(
        self, config: StackerConfig, examples: Sequence[Example], batch: Batch, gold: Gold
    ) -> TrainingVotes:
        """Have the members vote on the training corpus, in the way that `config.rows` says."""
        component = dict(self.nlp.components).get(self.ensemble_name)
        if not isinstance(component, HmmEnsemble) or not component.is_fitted:
            raise ValueError(
                f"The stacker '{self.owner}' needs its ensemble, a nerstack_hmm component named "
                f"'{self.ensemble_name}', earlier in the pipeline. Add one, or set `ensemble` to "
                "its name."
            )
        component.refit()
        ensemble, tags = component.ensemble, certain_tags(batch, gold)
        is_own_corpus = component.fit.corpus_digest == digest(batch, gold)
        if is_own_corpus and config.rows == "out_of_fold":
            votes = ensemble.vote_out_of_fold(batch, gold, config.folds)
        else:
            votes = ensemble.vote(batch)
        if config.rows == "out_of_fold":
            # A copy is no new evidence, and it would vouch for its twin in leave-one-out merit.
            tags[is_later_copy(batch, tags)] = -1
        if is_own_corpus and config.rows == "new":
            tags[: ensemble.config.first_unseen(batch)] = -1
            if tags.max() < 0:
                raise ValueError(
                    'With rows = "new" the table learns from sentences that the members have not '
                    f"seen, and there are none. Lower train_share of '{self.ensemble_name}'."
                )
        fitted = FittedMembers(component.fit.fingerprints[0], {})
        for name in self.fixed_names:
            copies = self._run_fixed(name, [example.predicted for example in examples])
            _, found = read_examples(Example(copy, copy) for copy in copies)
            if not len(found.spans):
                raise ValueError(
                    f"The fixed member '{name}' sets no `doc.ents` on the training corpus, so the "
                    "table cannot learn what its votes mean. Check it, or leave it out."
                )
            fitted.fixed_labels[name] = list(found.labels)
            votes = np.vstack([votes, bilou.encode(found.spans, len(batch))], dtype=np.int16)
        voters = self.voters(fitted)
        if len({voter.name for voter in voters}) < len(voters):
            raise ValueError(f"A fixed member of '{self.owner}' has the name of a TnT member.")
        return TrainingVotes(fitted, votes, tags)

    def vote(self, fitted: FittedMembers, docs: Sequence[Doc], batch: Batch) -> np.ndarray:
        """int16 [members, tokens]: the ensemble's votes, then the fixed members'."""
        votes = self._ensemble(fitted).ensemble.vote(batch)
        for name, labels in fitted.fixed_labels.items():
            spans = read_docs(self._run_fixed(name, docs)).entities(labels)
            # A label that the member never gave in training is no evidence.
            tags = bilou.encode(spans[spans[:, 2] >= 0], len(batch))
            votes = np.vstack([votes, tags], dtype=np.int16)
        return votes

    def tagsets(self, fitted: FittedMembers) -> list[tuple[str, TagSet, Sequence[str]]]:
        """Each member's name, its tags, and the labels that those refer to."""
        ensemble = self._ensemble(fitted).ensemble
        return [
            *((member.name, member.tagset, ensemble.labels) for member in ensemble.members),
            *((name, bilou_tagset(labels), labels) for name, labels in fitted.fixed_labels.items()),
        ]

    def entities(
        self, fitted: FittedMembers, votes: np.ndarray, batch: Batch, labels: Sequence[str]
    ) -> list[np.ndarray]:
        """Each member's entities of these labels, numbered as they are. None crosses a segment."""
        found = []
        for (name, tagset, own), tags in zip(self.tagsets(fitted), votes, strict=True):
            breaks = batch.segments if name in fitted.fixed_labels else batch.sentences
            bounds = tagset.entities(tags, breaks)
            numbers = [labels.index(label) if label in labels else -1 for label in own]
            bounds[:, 2] = np.array([*numbers, -1])[bounds[:, 2]]
            found.append(bounds[bounds[:, 2] >= 0])
        return found

    def voters(self, fitted: FittedMembers) -> list[Voter]:
        return [Voter(name, tagset.names) for name, tagset, _ in self.tagsets(fitted)]

    def _ensemble(self, fitted: FittedMembers) -> HmmEnsemble:
        """The ensemble, found by what it learnt, so that it may be renamed, disabled or sourced."""
        for _, component in self.nlp.components:
            if (
                isinstance(component, HmmEnsemble)
                and component.is_fitted
                and fitted.fingerprint in component.fit.fingerprints
            ):
                return component
        raise ValueError(
            f"The stacker '{self.owner}' needs the nerstack_hmm ensemble that it was trained with "
            f"('{self.ensemble_name}'), and the pipeline does not have it. Load or source the two "
            "together, or train the stacker again."
        )

    def _run_fixed(self, name: str, docs: Sequence[Doc]) -> list[Doc]:
        """Run a component on copies of the Docs that have no entities."""
        component: Any = dict(self.nlp.components).get(name)
        if component is None or name not in self.nlp.disabled:
            raise ValueError(
                f"'{name}' is a fixed member of '{self.owner}', so it must be in the pipeline and "
                "disabled, or its entities would bind the stacker. Name it in [nlp] disabled, or "
                f"call nlp.disable_pipe({name!r})."
            )
        copies = [doc.copy() for doc in docs]
        for copy in copies:
            copy.set_ents([], default="missing")
        tagged = list(getattr(component, "pipe", lambda docs: map(component, docs))(copies))
        if list(map(len, tagged)) != list(map(len, docs)):
            raise ValueError(f"The fixed member '{name}' changes the tokens, so it cannot vote.")
        return tagged
