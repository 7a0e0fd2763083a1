"""The stacking database as a file for Weka."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spacy_nerstack.files.outputs import atomic_output, is_unedited
from spacy_nerstack.stacking.rows import Column, Voter, gather, name_columns

_ESCAPES = str.maketrans(
    {"\\": r"\\", "'": r"\'", "%": r"\%", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
)


def write_arff(
    path: Path,
    voters: Sequence[Voter],
    votes: np.ndarray,
    sentences: np.ndarray,
    classes: np.ndarray,
    class_names: list[str],
) -> None:
    """One line for each token whose class is not -1, with the class last."""
    columns = [*name_columns(voters), Column("(class)", class_names)]
    rows = gather(votes, sentences, np.arange(3 * len(voters), dtype=np.int32))
    rows = np.column_stack([rows, classes])[classes >= 0]
    values = [np.array(list(map(_quoted, column.values)), object) for column in columns]
    cells = [names[numbers] for names, numbers in zip(values, rows.T, strict=True)]
    output = atomic_output(path, is_ours=is_unedited)
    with output as draft, draft.open("w", encoding="utf-8") as file:
        file.write("@relation stacking\n\n")
        for column, names in zip(columns, values, strict=True):
            file.write(f"@attribute {_quoted(column.name)} {{{','.join(names)}}}\n")
        file.write("\n@data\n")
        file.writelines(",".join(row) + "\n" for row in zip(*cells, strict=True))


def _quoted(text: str) -> str:
    return f"'{text.translate(_ESCAPES)}'"
