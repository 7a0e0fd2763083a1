"""Annotated text, from files of any format to records of tokens and entities.

`reading` runs the steps. `formats` parses a file, into a record or into texts with spans; those go
through `offsets`, `copies` and `spans` to become a record too. `doc_io.gold` makes Docs of records.
"""
