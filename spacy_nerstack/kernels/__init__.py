"""What every Numba kernel builds on."""
