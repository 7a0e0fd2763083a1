"""The work of `spacy nerstack tag`. Python callers start from `job.TagJob` and `run`."""
