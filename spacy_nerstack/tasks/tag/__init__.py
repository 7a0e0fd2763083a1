"""The work of `spacy nerstack tag`."""
