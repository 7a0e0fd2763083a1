"""The work of `spacy nerstack report`."""
