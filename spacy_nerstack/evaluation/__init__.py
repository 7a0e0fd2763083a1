"""Scores, significance, calibration, error kinds and the report."""
