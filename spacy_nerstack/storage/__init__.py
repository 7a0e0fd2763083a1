"""The saved format: one container, a schema for each model, and migrations."""
