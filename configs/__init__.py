"""The shipped training configs, installed as spacy_nerstack.configs."""
