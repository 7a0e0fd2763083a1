"""A decision table that combines the tags of several taggers."""
