"""The work of `spacy nerstack train`."""
