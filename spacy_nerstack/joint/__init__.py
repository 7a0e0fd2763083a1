"""A factor graph that tags parts of speech and entities together."""
