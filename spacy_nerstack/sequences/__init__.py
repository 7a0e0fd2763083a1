"""The arrays that every model shares: batches of tokens, their annotation, and tag schemes."""
