"""The saved form of a TnT ensemble, and the migrations from earlier format versions.

Version 3 holds words only as hashes, and sorts every table, so that none keeps the text's order:

    settings         beam, train_share, and members: {name: its transformation's settings}
    number_mask      None, or [str]: the numbers that are not masked (see features.numbers)
    labels           [str]
    word_lists       {name: [entry]}, as the user gave them
    lower_case_keys  int64: the hashes of the words that the corpus has in lower case
    trees            one for each of `EnsembleConfig.path_configs`:
        keys         int64: each node's key (see hmm.word_paths)
        parents      int32: each node's parent, which comes before it; -1 for the root
    members          one for each of `EnsembleConfig.expand`:
        name, tags   str, [str]
        meanings     int32 rows of (label, opens), one for each tag (see TagSet)
        states, emissions, trigrams    as in TnTCounts
    truecaser        None, or keys, parents, states, emissions, trigrams, lower_case and capitals
    corpus_digest    see hmm.annotation.digest
    fingerprints     [int]: a checksum of all the above, then any from version 1

Version 2 had no number mask.
Version 1 had no settings, trees or truecaser. It had `words`, a list in reading order, to which
the emission rows pointed, and one `fingerprint`.
"""

import hashlib
import zlib
from typing import Any, NamedTuple

import numpy as np
import srsly

from spacy_nerstack.hmm import truecaser
from spacy_nerstack.hmm.counts import FIRST_TRIGGER, OWN, POOLED, TnTCounts
from spacy_nerstack.hmm.ensemble import MAX_TAGS, Ensemble, EnsembleConfig, Member
from spacy_nerstack.hmm.tnt import TnT
from spacy_nerstack.hmm.transformation import MAX_AFFIX, Transformation
from spacy_nerstack.hmm.transitions import MAX_STATES, N_RESERVED
from spacy_nerstack.hmm.word_paths import (
    CLASS_DEPTH,
    PathConfig,
    SpeltWords,
    WordLookups,
    build_tree,
)
from spacy_nerstack.kernels.bounds import check_table
from spacy_nerstack.kernels.count_tree import ROOT_KEY, Tree
from spacy_nerstack.kernels.index import KeyIndex
from spacy_nerstack.sequences import bilou
from spacy_nerstack.sequences.tagsets import NO_ENTITY, TagSet
from spacy_nerstack.storage.number_mask import dump_number_mask, load_number_mask
from spacy_nerstack.storage.settings import check_settings

State = dict[str, Any]
# A function cannot be saved, so one that rewrites words is known by what it makes of these.
_PROBE_WORDS = ("the", "Lisbon", "NATO", "McCoy's", "Ærø-São", "Москва", "1,250.75", "B52", "(")


class SavedEnsemble(NamedTuple):
    ensemble: Ensemble
    corpus_digest: int  # Tells a stacker whether its corpus is the one that the members learnt.
    fingerprints: list[int]  # Tell a stacker whether this is the ensemble that it learnt from.

    @classmethod
    def of(cls, ensemble: Ensemble, corpus_digest: int) -> SavedEnsemble:
        state = dump_ensemble(cls(ensemble, corpus_digest, []))
        return cls(ensemble, corpus_digest, [_fingerprint(state)])


def dump_ensemble(saved: SavedEnsemble) -> State:
    ensemble = saved.ensemble
    members = [
        {
            "name": name,
            "tags": tagset.names,
            "meanings": np.stack([tagset.labels, tagset.opens], axis=1).astype(np.int32),
            **_dump_counts(tagger.counts),
        }
        for name, tagset, _, tagger in ensemble.members
    ]
    return {
        "settings": _settings(ensemble.config),
        "number_mask": dump_number_mask(ensemble.number_mask),
        "labels": list(ensemble.labels),
        "word_lists": ensemble.lookups.word_lists,
        "lower_case_keys": ensemble.lookups.lower_case_words.keys,
        "trees": list(map(_dump_tree, ensemble.trees.values())),
        "members": members,
        "truecaser": ensemble.truecaser and _dump_truecaser(ensemble.truecaser),
        "corpus_digest": saved.corpus_digest,
        "fingerprints": saved.fingerprints,
    }


def load_ensemble(state: State, version: int, config: EnsembleConfig) -> SavedEnsemble:
    """Raises ValueError if the config contradicts the model, or the arrays do not fit."""
    if version == 1:
        state = _from_version_1(state, config)
    _check_config(state, config)
    labels = state["labels"]
    bilou.count_tags(len(labels))
    trees = dict(zip(config.path_configs, map(_load_tree, state["trees"]), strict=True))
    members = []
    for (name, transformation, _), saved in zip(
        config.expand(labels), state["members"], strict=True
    ):
        path_config, meanings = PathConfig.of(transformation), saved["meanings"]
        check_table(meanings, [NO_ENTITY, 0], [len(labels), 2])
        if not len(saved["tags"]) == len(meanings) <= MAX_TAGS:
            raise ValueError(f"the tags of {name!r} do not match their meanings")
        tagset = TagSet(saved["tags"], meanings[:, 0].astype(np.int64), meanings[:, 1] == 1)
        tree = trees[path_config]
        counts = _load_counts(saved, len(tree.parents), len(meanings))
        tagger = TnT(counts, tree, tagset.labels, transformation)
        members.append(Member(name, tagset, path_config, tagger))
    ensemble = Ensemble(
        config,
        tuple(labels),
        load_number_mask(state["number_mask"]) if version > 2 else None,
        WordLookups(_checked_keys(state["lower_case_keys"]), state["word_lists"]),
        trees,
        members,
        _load_truecaser(state["truecaser"]) if state["truecaser"] else None,
    )
    fingerprint, *older = state["fingerprints"]
    return SavedEnsemble(ensemble, state["corpus_digest"], [fingerprint, *older])


def _from_version_1(old: State, config: EnsembleConfig) -> State:
    """Migrate: hash the words and sort the rows. Rare affixes stay, so that the answers do."""
    words, labels = old["words"], old["labels"]
    if not words or not all(words):
        raise ValueError("it has an empty word")
    _check_members(old, config)
    spelt = SpeltWords(words, WordLookups.of(words, old["word_lists"]))
    trees, leaves = [], {}
    for path_config in config.path_configs:
        paths = spelt.paths(path_config)
        rows = np.arange(len(paths))
        trees.append(build_tree(paths, rows, rows, 1))
        leaves[path_config] = trees[-1].deepest(paths)
    members = []
    for (_, transformation, _), saved in zip(config.expand(labels), old["members"], strict=True):
        own_leaves, names = leaves[PathConfig.of(transformation)], saved["tags"]
        counts = _load_counts(saved, len(own_leaves), len(names))
        emissions = counts.emissions.copy()
        emissions[:, 0] = own_leaves[emissions[:, 0]]
        counts = _with_triggers_by_leaf(counts._replace(emissions=emissions)).sorted()
        members.append(saved | _dump_counts(counts))
    state = {
        "settings": _settings(config),
        "labels": labels,
        "word_lists": old["word_lists"],
        "lower_case_keys": spelt.lookups.lower_case_words.keys,
        "trees": list(map(_dump_tree, trees)),
        "members": members,
        "truecaser": None,
        "corpus_digest": old["corpus_digest"],
    }
    return state | {"fingerprints": [_fingerprint(state), old["fingerprint"]]}


def _with_triggers_by_leaf(counts: TnTCounts) -> TnTCounts:
    """Number the triggers anew, since version 1 ranked equally frequent ones in reading order."""
    states, emissions = counts.states.copy(), counts.emissions
    leaves, numbers = emissions[states[emissions[:, 1], 1] >= FIRST_TRIGGER, :2].T
    states[numbers, 1] = FIRST_TRIGGER + np.unique(leaves, return_inverse=True)[1]
    return counts._replace(states=states)


def _fingerprint(state: State) -> int:
    return int.from_bytes(hashlib.blake2b(srsly.msgpack_dumps(state), digest_size=7).digest())


def _settings(config: EnsembleConfig) -> State:
    return {
        "beam": float(config.beam),
        "train_share": float(config.train_share),
        "members": {name: _transformation_settings(own) for name, own in config.members.items()},
    }


def _transformation_settings(transformation: Transformation) -> State:
    rewrite = transformation.words
    probes = rewrite and ascii(list(map(rewrite, _PROBE_WORDS)))
    return {
        "words": probes and f"a function with checksum {zlib.crc32(probes.encode()):08x}",
        "tags": transformation.tags and "a function",  # It runs only in training.
        "scheme": transformation.scheme,
        "per_label": transformation.per_label,
        "lexicalised": transformation.lexicalised,
        "triggers": transformation.triggers,
        "rare": transformation.rare,
        "forget_rare": transformation.forget_rare,
        "word_class": transformation.word_class,
        "listed": transformation.listed,
        "affix_length": transformation.affix_length,
        "prefixes": transformation.prefixes,
        "smoothing": float(transformation.smoothing),
        "affix_smoothing": float(transformation.affix_smoothing),
        "sharing": float(transformation.sharing),
        "backwards": transformation.backwards,
    }


def _check_config(state: State, config: EnsembleConfig) -> None:
    _check_members(state, config)
    saved, configured = state["settings"], _settings(config)
    for name, settings in configured.pop("members").items():
        check_settings(saved["members"][name], settings, f" for the member {name!r}")
    check_settings(saved, configured)


def _check_members(state: State, config: EnsembleConfig) -> None:
    check_settings(
        {"members": [member["name"] for member in state["members"]]},
        {"members": [name for name, _, _ in config.expand(state["labels"])]},
    )


def _dump_truecaser(model: truecaser.Truecaser) -> State:
    restores = {"lower_case": model.lower_case, "capitals": model.capitals}
    return _dump_tree(model.tree) | _dump_counts(model.tagger.counts) | restores


def _load_truecaser(saved: State) -> truecaser.Truecaser:
    tree = _load_tree(saved)
    counts = _load_counts(saved, len(tree.parents), truecaser.N_TAGS)
    return truecaser.Truecaser(tree, counts, bool(saved["lower_case"]), bool(saved["capitals"]))


def _dump_tree(tree: Tree) -> State:
    return {"keys": tree.index.keys, "parents": tree.parents}


def _load_tree(saved: State) -> Tree:
    keys, parents = _checked_keys(saved["keys"]), np.asarray(saved["parents"])
    check_table(parents.reshape(-1, 1), [-1], [len(keys)])
    index = KeyIndex(keys)
    if parents.shape != keys.shape or index.size != len(keys) or keys[0] != ROOT_KEY:
        raise ValueError("the keys of one of its trees do not match the nodes")
    if (parents >= np.arange(len(keys))).any() or (parents[1:] < 0).any():
        raise ValueError("one of its trees has a node that does not follow its parent")
    tree = Tree(index, parents)
    if tree.depths.max() > CLASS_DEPTH + MAX_AFFIX + 1:
        raise ValueError("one of its trees is too deep")
    return tree


def _checked_keys(keys: Any) -> np.ndarray:
    if not isinstance(keys, np.ndarray) or keys.dtype != np.int64 or keys.ndim != 1:
        raise ValueError("its hashes are not a list of 64-bit numbers")
    return keys


def _dump_counts(counts: TnTCounts) -> State:
    return {"states": counts.states, "emissions": counts.emissions, "trigrams": counts.trigrams}


def _load_counts(saved: State, n_leaves: int, n_tags: int) -> TnTCounts:
    states, emissions, trigrams = saved["states"], saved["emissions"], saved["trigrams"]
    top, all_uses = np.iinfo(np.int32).max, OWN | POOLED
    check_table(states, [0, 0], [n_tags, top])
    if len(states) > MAX_STATES:
        raise ValueError("it has too many states")
    check_table(emissions, [0, N_RESERVED, 1, 1], [n_leaves, len(states), top, all_uses + 1])
    check_table(trigrams, [0, 0, 0, 1], [len(states)] * 3 + [top])
    return TnTCounts(states, emissions, trigrams)
