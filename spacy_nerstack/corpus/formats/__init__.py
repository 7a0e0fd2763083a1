"""One reader for each annotation format. Each gives a `corpus.record.Record`."""
