"""The fitted table in words."""

import numpy as np

from spacy_nerstack.stacking.rows import name_columns
from spacy_nerstack.stacking.stacker import Stacker

_LEAST_SHOWN = 0.05


def describe_rule(stacker: Stacker, row: np.ndarray) -> str:
    """The rule that fires for a row of the chosen columns, with its answer and its support."""
    table, columns = stacker.table, name_columns(stacker.voters)
    rule = table.rules(row[None].copy())
    tests = [
        f"{columns[column].name} = {columns[column].values[value]}"
        for column, value in zip(stacker.columns[: table.length(rule[0])], row, strict=False)
    ]
    chances = table.counts.probabilities(rule)[0]
    names = stacker.config.class_names(stacker.labels)
    likely = (-chances).argsort(kind="stable")[: max(1, np.sum(chances >= _LEAST_SHOWN))]
    answer = ", ".join(f"{names[k]} {chances[k]:.2f}" for k in likely)
    condition = f"if {', '.join(tests)} then" if tests else "no rule matches, so"
    return f"{condition} {answer} (rows: {table.counts.totals[rule[0]]:,.0f})"


def describe_table(stacker: Stacker, n_rules: int) -> str:
    table, columns = stacker.table, name_columns(stacker.voters)
    leaves, examples = np.unique(table.tree.leaves, return_index=True)
    commonest = examples[(-table.counts.totals[leaves]).argsort(kind="stable")[:n_rules]]
    otherwise = "drops its last columns until one does" if table.back_off else "gets the majority"
    return "\n".join(
        [
            f"Members: {', '.join(voter.name for voter in stacker.voters)}",
            f"Columns, in the order chosen: "
            f"{', '.join(columns[column].name for column in stacker.columns) or 'none'}",
            "([-1] is the vote for the token before, and [+1] for the token after.)",
            f"{len(leaves):,} rules from {table.database.counts.sum():,} rows. A row that no rule "
            f"matches {otherwise}.",
            "",
            "The commonest rules:",
            *(f"  {describe_rule(stacker, table.database.rows[k])}" for k in commonest),
        ]
    )
