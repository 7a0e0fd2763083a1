"""The command-line options that every benchmark takes."""

import argparse
from pathlib import Path


def parser_for(description, output, work=None):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument(
        "--mirror", default="", help="folder with the corpora, else they are fetched"
    )
    parser.add_argument("--output", type=Path, default=Path(output), help="folder for the results")
    if work:
        parser.add_argument(
            "--work", type=Path, default=Path(work), help="folder for data and models"
        )
    return parser
