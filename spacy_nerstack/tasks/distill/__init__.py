"""The work of `spacy nerstack distill`."""
