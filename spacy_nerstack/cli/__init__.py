"""`spacy nerstack`. Every spaCy command imports this, so commands import their work lazily."""

import typer
from spacy.cli import app as spacy_app

from spacy_nerstack.cli.audit import audit
from spacy_nerstack.cli.convert import convert
from spacy_nerstack.cli.distill import distill
from spacy_nerstack.cli.explain import explain
from spacy_nerstack.cli.fetch import fetch
from spacy_nerstack.cli.redact import redact
from spacy_nerstack.cli.report import report
from spacy_nerstack.cli.serve import serve
from spacy_nerstack.cli.suggest import suggest
from spacy_nerstack.cli.tag import tag
from spacy_nerstack.cli.train import PASS_OVERRIDES, train

app = typer.Typer(help="Train, run and inspect spacy-nerstack's taggers.", no_args_is_help=True)
spacy_app.add_typer(app, name="nerstack")
app.command(context_settings=PASS_OVERRIDES)(train)
app.command(context_settings=PASS_OVERRIDES)(distill)
app.command(context_settings=PASS_OVERRIDES)(audit)
app.command(context_settings=PASS_OVERRIDES)(serve)
app.command()(convert)
app.command()(fetch)
app.command()(tag)
app.command()(redact)
app.command()(explain)
app.command()(report)
app.command()(suggest)
