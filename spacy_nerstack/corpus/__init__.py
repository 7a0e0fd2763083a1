"""Annotated text: read from files as records, handed to the models as arrays."""
