"""Inference: the exact entity chain, the joint lattice, span probabilities, calibration."""
