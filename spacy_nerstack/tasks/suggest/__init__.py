"""The work of `spacy nerstack suggest`."""
