"""The transformations that ship, as registered functions. Every `spacy.load` imports this."""

from spacy.util import registry

from spacy_nerstack.hmm.transformation import Transformation


@registry.misc("spacy-nerstack.Identity.v1")
def identity() -> Transformation:
    """The corpus as it stands, with IOB tags."""
    return Transformation()


@registry.misc("spacy-nerstack.VocabularyReduction.v1")
def vocabulary_reduction(triggers: int = 100) -> Transformation:
    """Every word becomes its pattern, but for those most often in or next to an entity."""
    return Transformation(triggers=triggers, word_class="pattern", affix_length=0)


@registry.misc("spacy-nerstack.PositionTags.v1")
def position_tags() -> Transformation:
    """B, I, E and BE inside entities, and BEF, AFT and BET next to them."""
    return Transformation(scheme="positions")


@registry.misc("spacy-nerstack.BilouTags.v1")
def bilou_tags() -> Transformation:
    """B, I, L and U inside entities, and O alone outside them."""
    return Transformation(scheme="bilou")


@registry.misc("spacy-nerstack.PerLabel.v1")
def per_label() -> Transformation:
    """One member for each label, to which all the other labels are XXX."""
    return Transformation(per_label=True)


@registry.misc("spacy-nerstack.LexicalisedTags.v1")
def lexicalised_tags(triggers: int = 50) -> Transformation:
    """Trigger words get states of their own, so that they tell on their neighbours' tags."""
    return Transformation(lexicalised=triggers)


@registry.misc("spacy-nerstack.RareToShapes.v1")
def rare_to_shapes(max_count: int = 1) -> Transformation:
    """Rare and unknown words become their shape."""
    return Transformation(rare=max_count, forget_rare=True, word_class="shape", affix_length=0)


@registry.misc("spacy-nerstack.Smoothed.v1")
def smoothed(
    word: float = 0.7, affix: float = 10.0, positions: float = 1.5, affix_length: int = 4
) -> Transformation:
    """A word may also take the tags of words with its shape and affix, and other positions."""
    return Transformation(
        word_class="shape",
        affix_length=affix_length,
        smoothing=word,
        affix_smoothing=affix,
        sharing=positions,
    )


@registry.misc("spacy-nerstack.Prefixes.v1")
def prefixes() -> Transformation:
    """Words are judged by their first letters, which finds the stem of an inflected name."""
    return Transformation(prefixes=True)


@registry.misc("spacy-nerstack.Caseless.v1")
def caseless() -> Transformation:
    """Every word is read in lower case."""
    return Transformation(word_class="caseless")


@registry.misc("spacy-nerstack.Backwards.v1")
def backwards() -> Transformation:
    """Sentences are read from right to left."""
    return Transformation(backwards=True)


@registry.misc("spacy-nerstack.WordLists.v1")
def word_lists() -> Transformation:
    """A word's class says which of the lists given to `initialize` hold it, and where."""
    return Transformation(listed=True)
