"""Fast entity taggers for spaCy. spaCy finds them through entry points; nothing needs importing."""
