"""What makes one member of the ensemble differ from plain TnT on the corpus as it stands."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

SCHEMES = ("iob", "bilou", "positions")
WORD_CLASSES = ("case", "pattern", "shape", "caseless")
MAX_AFFIX = 20


@dataclass(frozen=True)
class Transformation:
    """A way of rewriting the corpus. The defaults change nothing.

    words: Rewrites one word, in training and in tagging. The word's class, and so whether it is
        capitalised, is still taken from the original.
    tags: Rewrites the tags of one training sentence, given its words and its tags. What each new
        tag says about entities is learnt from the corpus, so any names will do.
    scheme: The tags to start from. "positions" is B, I, E, BE, BEF, AFT, BET and O.
    per_label: Make one member for each label, with XXX for all the other labels.
    lexicalised: This many trigger words get states of their own.
    triggers: Replace all but this many trigger words by their class.
    rare: Words seen at most this often teach the model of unknown words.
    forget_rare: Replace those words by their class.
    word_class: One of WORD_CLASSES. A capitalised word's "shape" also says whether the corpus has
        it in lower case. "caseless" reads every word in lower case.
    listed: A word's class also says which word lists hold it.
    affix_length: An unknown word is judged by its class and this many of its last letters,
    prefixes: or of its first.
    smoothing: Each word is given this many more occurrences, shared out as if it were unknown.
    affix_smoothing: Likewise each affix, from the next shorter one. 0 is Brants's own weighting.
    sharing: A word seen in an entity is given this many more occurrences, shared out among all
        the positions in such an entity.
    backwards: Read each sentence from its end.
    """

    words: Callable[[str], str] | None = None
    tags: Callable[[list[str], list[str]], Sequence[str]] | None = None
    scheme: str = "iob"
    per_label: bool = False
    lexicalised: int = 0
    triggers: int | None = None
    rare: int = 10
    forget_rare: bool = False
    word_class: str = "case"
    listed: bool = False
    affix_length: int = 10
    prefixes: bool = False
    smoothing: float = 0.0
    affix_smoothing: float = 0.0
    sharing: float = 0.0
    backwards: bool = False

    def __post_init__(self) -> None:
        if self.scheme not in SCHEMES:
            raise ValueError(f"scheme is {self.scheme!r}. Choose from {SCHEMES}.")
        if self.word_class not in WORD_CLASSES:
            raise ValueError(f"word_class is {self.word_class!r}. Choose from {WORD_CLASSES}.")
        if not 0 <= self.affix_length <= MAX_AFFIX:
            raise ValueError(f"The affix length is {self.affix_length}. Give 0 to {MAX_AFFIX}.")
        for name in ("lexicalised", "triggers", "rare", "smoothing", "affix_smoothing", "sharing"):
            if not 0 <= (getattr(self, name) or 0) <= 1e9:
                raise ValueError(f"{name} is {getattr(self, name)}. Give 0 to 1e9.")

    def then(self, other: Transformation) -> Transformation:
        """Both at once. Where they disagree about a setting, `other` wins."""
        changes: dict[str, Any] = {
            field.name: getattr(other, field.name)
            for field in fields(other)
            if getattr(other, field.name) != field.default
        }
        for name in ("words", "tags"):
            if name in changes and getattr(self, name):
                raise ValueError(
                    f"Two transformations of one member both rewrite {name}. Register one function "
                    "that does both."
                )
        return replace(self, **changes)


def parse_members(
    members: Sequence[str], transformations: Mapping[str, Transformation], spare: Collection[str]
) -> dict[str, Transformation]:
    """Read members written as "step", "step + step" or "name = step + step".

    Every transformation but the `spare` ones must be used.
    """
    parsed: dict[str, Transformation] = {}
    unused = set(transformations).difference(spare)
    for member in members:
        name, _, steps = (part.strip() for part in member.rpartition("="))
        combined = Transformation()
        for step in map(str.strip, steps.split("+")):
            if not isinstance(transformations.get(step), Transformation):
                raise ValueError(
                    f"The member {member!r} uses {step!r}, which is not a Transformation under "
                    f"`transformations`. That has {', '.join(transformations)}."
                )
            combined = combined.then(transformations[step])
            unused.discard(step)
        if (name or steps) in parsed:
            raise ValueError(f"Two members are called {name or steps!r}. Rename or remove one.")
        parsed[name or steps] = combined
    if not parsed:
        raise ValueError('`members` is empty. Give at least one, such as "identity".')
    if unused:
        raise ValueError(f"No member uses the transformation {min(unused)!r}. Add it to `members`.")
    return parsed
