"""`spacy nerstack`. Every spaCy command imports this, so commands import their work lazily."""

import typer
from spacy.cli import app as spacy_app

from .convert import convert
from .explain import explain
from .fetch import fetch
from .report import report
from .suggest import suggest
from .tag import tag
from .train import PASS_OVERRIDES, train

app = typer.Typer(help="Train, run and inspect spacy-nerstack's taggers.", no_args_is_help=True)
spacy_app.add_typer(app, name="nerstack")
app.command(context_settings=PASS_OVERRIDES)(train)
app.command()(convert)
app.command()(fetch)
app.command()(tag)
app.command()(explain)
app.command()(report)
app.command()(suggest)
