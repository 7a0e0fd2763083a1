"""The shipped feature templates, by family. docs/joint.md lists the attributes that they read."""

from collections.abc import Sequence

from spacy_nerstack.features.attributes import CLUSTER_ATTRIBUTES, UPSTREAM_PREFIX


def _at(attribute: str, *offsets: int) -> list[str]:
    return [f"{attribute}[{offset}]" for offset in offsets]


def _sized(attribute: str, longest: int) -> list[str]:
    return [f"{attribute}{size}" for size in range(1, longest + 1)]


ENTITY_FAMILIES = {
    "forms": ["form", *_at("lower", -2, -1, 0, 1, 2)],
    "orthography": [
        *_at("shape", -2, -1, 0, 1, 2),
        *("long_shape", "outline", "length+kind", "position+shape"),
        *("shape[-1]+shape", "shape+shape[1]"),
        *("kind[-2]+kind[-1]+kind", "kind[-1]+kind+kind[1]", "kind+kind[1]+kind[2]"),
        "enclosed+kind",
    ],
    "affixes": [
        *_sized("prefix", 6),
        *_sized("suffix", 5),
        *(template for name in ("prefix4", "suffix2", "suffix3") for template in _at(name, -1, 1)),
    ],
    "ngrams": ["ngram2", "ngram3", "ngram4"],
    "pairs": ["lower[-1]+lower", "lower+lower[1]"],
    "runs": [
        *("run_place", "run_first", "run_last", "run_before", "run_after"),
        *("run_before+run_place", "chain_first", "stems_before", "stems_after"),
    ],
    "mentions": [
        *("mention_first", "mention_last", "mention_before", "mention_after"),
        *("doc_case+position", "repeated"),
    ],
    "frequency": ["usual_case+kind+position", *_at("usual_case", -1, 0, 1)],
    "dictionary": [
        *("usual_entity+kind", *_at("usual_entity", -1, 0, 1)),
        *("listed+kind", *_at("listed", -1, 0, 1)),
    ],
    "vectors": [
        *(t for name in CLUSTER_ATTRIBUTES for t in _at(name, -1, 0, 1)),
        *(t for name in CLUSTER_ATTRIBUTES[1:6] for t in _at(name, -2, 2)),
    ],
    "spacing": [*_at("gap", -1, 0, 1, 2), "lower+gap", "lower+gap[1]", "lower[-1]+gap"],
    "wide": [
        *("far_before", "far_after"),
        *("wide:lower[-1]+usual_entity", "wide:usual_entity+lower[1]"),
        *("wide:usual_entity[-1]+lower", "wide:lower+usual_entity[1]"),
    ],
    "quotations": _at("quotation", -1, 0, 1),
    "caseless": [
        f"caseless:{template}"
        for template in (
            *(t for name in ("lower", "outline", "usual_case") for t in _at(name, -1, 0, 1)),
            *(*_at("stem", -2, -1, 1, 2), "suffix3", "usual_entity"),
            *("lower[-2]+lower[-1]", "lower[1]+lower[2]", "lower[-1]+lower[1]"),
            *("prefix4", "suffix4", "length", "usual_case+usual_entity"),
            *("usual_case[-1]+usual_case", "usual_case+usual_case[1]"),
            *("lower[-1]+usual_case", "usual_case+lower[1]"),
        )
    ],
}
POS_FAMILIES = {
    "forms": ["form", *_at("lower", -2, -1, 0, 1, 2)],
    "orthography": ["shape", "outline", "position+kind", *_at("kind", -1, 1)],
    "affixes": [*_sized("prefix", 4), *_sized("suffix", 6), *_at("suffix2", -1, 1)],
    "ngrams": ["ngram3"],
    "pairs": ["lower[-1]+lower", "lower+lower[1]"],
    "frequency": ["usual_case+kind", *_at("usual_pos", -1, 0, 1), "lower+usual_pos[1]"],
    "analyser": ["analyses", "analysis", *_at("analyses", -1, 1)],
    "vectors": [*CLUSTER_ATTRIBUTES],
}
SHIPPED_TEMPLATES = {
    template
    for family in (*ENTITY_FAMILIES.values(), *POS_FAMILIES.values())
    for template in family
}


def choose_templates(
    shipped: dict[str, list[str]],
    families: Sequence[str] | None,
    upstream: Sequence[str],
    extra: Sequence[str],
) -> list[str]:
    families = list(shipped) if families is None else families
    if unknown := set(families) - set(shipped):
        raise ValueError(
            f"There is no feature family {min(unknown)!r}. Choose from {', '.join(shipped)}."
        )
    templates = [template for family in families for template in shipped[family]]
    templates += [t for name in upstream for t in _at(UPSTREAM_PREFIX + name, -1, 0, 1)]
    return [*templates, *extra]
