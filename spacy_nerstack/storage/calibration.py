"""The saved schema of a calibration, which the joint tagger and the stacker share."""

import math
from collections.abc import Mapping

from spacy_nerstack.lattice.calibration import Calibration


def dump_calibration(calibration: Calibration) -> dict[str, float]:
    slope, intercept, cutoff = calibration
    return {"slope": slope, "intercept": intercept, "cutoff": cutoff}


def load_calibration(state: Mapping[str, float]) -> Calibration:
    calibration = Calibration(state["slope"], state["intercept"], state["cutoff"])
    if not all(map(math.isfinite, calibration)):
        raise ValueError("its calibration is not made of numbers")
    return calibration
