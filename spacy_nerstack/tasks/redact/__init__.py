"""The work of `spacy nerstack redact`. It reads, shares out and writes files as `tag` does."""
