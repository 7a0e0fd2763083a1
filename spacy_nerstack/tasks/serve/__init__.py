"""The work of `spacy nerstack serve`, which starts in `run`. It needs the extra `serve`."""
