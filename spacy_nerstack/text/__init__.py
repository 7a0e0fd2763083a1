"""Raw text to tokens as arrays, without spaCy."""
