"""The work of `spacy nerstack audit`, which starts in `run`."""
