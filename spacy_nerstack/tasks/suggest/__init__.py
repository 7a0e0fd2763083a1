"""The work of `spacy nerstack suggest`, which starts in `run`."""
