"""The saved form of a stacker, and the migration from format version 1.

Versions 2 and 3 hold no word and no member's tag name, and its rules are sorted:

    settings       back_off, legal_paths, rows and folds
    labels         [str]
    member_sizes   [int]: how many tags each member has, the fixed members last
    fingerprint    the first of the ensemble's `fingerprints`
    fixed_labels   {name: [str]}: the labels that each fixed member gave in training
    columns        [int]: the chosen columns (see stacking.rows)
    rules          int32 rows of (a value for each chosen column, class, count)
    calibration    slope, intercept and cutoff
    weights        [float]: of the table and then each member, or absent for the table alone

Version 1 had back_off and legal_paths at the top, neither rows nor folds, and `voters`, each
member's name and tag names. Its rules were in reading order.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spacy_nerstack.kernels.bounds import check_table
from spacy_nerstack.lattice.calibration import Calibration
from spacy_nerstack.sequences import bilou
from spacy_nerstack.stacking.rows import OFFSETS, Database
from spacy_nerstack.stacking.search import MAX_COLUMNS
from spacy_nerstack.stacking.stacker import Stacker, StackerConfig
from spacy_nerstack.storage.calibration import dump_calibration, load_calibration
from spacy_nerstack.storage.settings import check_settings


class FittedMembers(NamedTuple):
    """The members that a table was fitted to."""

    fingerprint: int  # The ensemble's.
    fixed_labels: dict[str, list[str]]


class SavedStacker(NamedTuple):
    stacker: Stacker
    members: FittedMembers
    calibration: Calibration
    weights: np.ndarray | None = None  # Those of `stacking.blend`. None: the table alone decides.


def dump_stacker(saved: SavedStacker) -> dict[str, Any]:
    stacker, members, calibration, weights = saved
    return {
        "settings": _settings(stacker.config),
        "labels": list(stacker.labels),
        "member_sizes": stacker.member_sizes,
        "fingerprint": members.fingerprint,
        "fixed_labels": members.fixed_labels,
        "columns": stacker.columns.tolist(),
        "rules": np.column_stack(stacker.table.database).astype(np.int32),
        "calibration": dump_calibration(calibration),
        "weights": None if weights is None else weights.tolist(),
    }


def load_stacker(
    state: Mapping[str, Any], version: int, config: StackerConfig, fixed_members: Sequence[str]
) -> SavedStacker:
    """Raises ValueError if the config contradicts the model, or the table does not fit."""
    if version == 1:
        state = _from_version_1(state, config)
    check_settings(
        {**state["settings"], "fixed_members": list(state["fixed_labels"])},
        {**_settings(config), "fixed_members": list(fixed_members)},
    )
    labels, sizes = state["labels"], state["member_sizes"]
    columns, rules = state["columns"], state["rules"]
    bilou.count_tags(len(labels))
    n_columns = len(OFFSETS) * len(sizes)
    if len(columns) > MAX_COLUMNS or not all(0 <= column < n_columns for column in columns):
        raise ValueError("its table has columns that no member fills")
    n_values = [1 + sizes[column // len(OFFSETS)] for column in columns]
    highs = [*n_values, len(config.class_names(labels)), np.iinfo(np.int32).max]
    check_table(rules, [0] * len(columns) + [0, 1], highs)
    weights = state.get("weights")
    if weights is not None and (len(weights) != 1 + len(sizes) or not min(weights) >= 0):
        raise ValueError("its weights do not match its members")
    database = Database(rules[:, :-2].astype(np.int16, order="C"), rules[:, -2], rules[:, -1])
    return SavedStacker(
        Stacker(config, labels, sizes, np.array(columns, np.int32), database),
        FittedMembers(state["fingerprint"], state["fixed_labels"]),
        load_calibration(state["calibration"]),
        None if weights is None else np.array(weights, np.float64),
    )


def _from_version_1(old: Mapping[str, Any], config: StackerConfig) -> dict[str, Any]:
    saved_settings = {"back_off": old["back_off"], "legal_paths": old["legal_paths"]}
    return {
        **old,
        "settings": _settings(config) | saved_settings,
        "member_sizes": [len(voter["tags"]) for voter in old["voters"]],
    }


def _settings(config: StackerConfig) -> dict[str, Any]:
    return {
        "back_off": float(config.back_off),
        "legal_paths": config.legal_paths,
        "rows": config.rows,
        "folds": config.folds,
    }
