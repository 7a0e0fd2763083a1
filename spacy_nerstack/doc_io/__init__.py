"""Between spaCy's Docs and the models' arrays."""
