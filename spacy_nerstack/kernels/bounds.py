"""Kernels check no bounds, so arrays that come from a file are checked here first."""

import numpy as np


def check_table(table: np.ndarray, lows: list[int], highs: list[int]) -> None:
    """Refuse all but int32 rows, at least one, whose column k is in [lows[k], highs[k])."""
    if not isinstance(table, np.ndarray) or table.dtype != np.int32:
        raise ValueError("one of its arrays has the wrong type")
    if table.shape[1:] != (len(lows),) or not len(table):
        raise ValueError("one of its arrays has the wrong shape")
    if (table < lows).any() or (table >= highs).any():
        raise ValueError("one of its arrays holds a value out of range")
