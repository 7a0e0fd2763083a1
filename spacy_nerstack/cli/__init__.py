"""`spacy nerstack`. Every spaCy command imports this, so commands import their work lazily."""

import typer
from spacy.cli import app as spacy_app

app = typer.Typer(help="Train, run and inspect spacy-nerstack's taggers.", no_args_is_help=True)
spacy_app.add_typer(app, name="nerstack")
