"""From annotation files of any format to `AnnotatedText`s.

`reading` runs the steps. `formats` parses a file, into a `record` of tokens or into texts with
spans, which go through `offsets` and `copies`. `texts` makes annotated texts of both.
"""
