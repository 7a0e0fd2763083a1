"""The annotation that a report scores on: its text as written, and where it stands."""

from collections.abc import Sequence
from functools import cache

from spacy import attrs
from spacy.tokens import Doc

from spacy_nerstack.corpus.record import LabelledRange
from spacy_nerstack.doc_io.doc_reader import Reading
from spacy_nerstack.doc_io.gold import is_raw_text
from spacy_nerstack.doc_io.sources import source_of
from spacy_nerstack.evaluation.outcome import Entity
from spacy_nerstack.tasks.report.models import short_names


class GoldText:
    """From entities, which count the corpus's tokens, back to the characters of its Docs."""

    def __init__(self, reading: Reading) -> None:
        self.docs, self._sentences = reading.docs, reading.batch.sentences
        self._owners = reading.offsets.searchsorted(reading.token_indices, side="right") - 1
        self._starts = reading.column(attrs.IDX)
        self._ends = self._starts + reading.column(attrs.LENGTH)
        self.text = cache(lambda number: self.docs[number].text)
        files = sorted({source.file for doc in self.docs if (source := source_of(doc))})
        self._file_names = dict(zip(files, short_names(files), strict=True))

    def doc_number(self, entity: Entity) -> int:
        return self._owners.item(entity.start)

    def characters(self, entity: Entity) -> LabelledRange:
        start, end = self._starts.item(entity.start), self._ends.item(entity.end - 1)
        return LabelledRange(start + entity.inset[0], end - entity.inset[1], entity.label)

    def words(self, entity: Entity) -> str:
        start, end, _ = self.characters(entity)
        return self.text(self.doc_number(entity))[start:end]

    def passage(self, entities: Sequence[Entity]) -> Entity:
        """The sentences that hold the entities.

        Where their starts are guessed, as after "Dr.", the neighbours on the same line come too.
        """
        tokens = min(e.start for e in entities), max(e.end for e in entities) - 1
        first, last = self._sentences.searchsorted(tokens, side="right").tolist()
        first -= self.may_cut_sentence(self._sentences.item(first - 1))
        last += self.may_cut_sentence(self._sentences.item(last))
        return Entity(self._sentences.item(first - 1), self._sentences.item(last), "")

    def may_cut_sentence(self, token: int) -> bool:
        """Whether the sentence start at this token is a guess, in the middle of a line."""
        if not 0 < token < len(self._owners) or self._owners[token - 1] != self._owners[token]:
            return False
        number = self._owners.item(token)
        gap = self.text(number)[self._ends.item(token - 1) : self._starts.item(token)]
        return "\n" not in gap and _is_whole_text(self.docs[number])

    def source(self, entity: Entity) -> str:
        """The file and its line or record, and in raw text the entity's characters too."""
        number, (start, end, _) = self.doc_number(entity), self.characters(entity)
        doc = self.docs[number]
        if (source := source_of(doc, start)) is None:
            return f"Doc {number + 1}"
        parts = [str(source._replace(file=self._file_names[source.file]))]
        if not source.number:  # The whole file is one text, as in brat.
            line = self.text(number).count("\n", 0, start) + 1
            parts.append(f"text line {line}")
        if _is_whole_text(doc):
            parts.append(f"characters {start}–{end}")
        return ", ".join(parts)


def _is_whole_text(doc: Doc) -> bool:
    """Whether it is raw text that did not come in sentences, and so is in one Doc."""
    return is_raw_text(doc) and (len(doc) == 1 or doc[1].is_sent_start is None)
