"""One reader for each annotation format, and `detection`, which chooses among them.

A reader of tagged tokens builds a `TokenTable`, which `columns` turns into a record. A reader of
spans yields `SpannedText`s. A new format needs such a reader, and a line in `detection`. It tells
its `Findings` of all that it does not use. A new layout of JSON needs no reader: `records` goes by
shape.
"""
