"""The fitted table in words, for `describe` and `explain`."""

from collections.abc import Sequence

import numpy as np

from spacy_nerstack.stacking.rows import Voter, name_columns
from spacy_nerstack.stacking.stacker import Stacker

_MIN_SHOWN = 0.05  # Less likely classes are left out of a rule's answer.


def describe_rule(stacker: Stacker, voters: Sequence[Voter], row: np.ndarray) -> str:
    """The rule that fires for a row of the chosen columns, with its answer and its support."""
    table, columns = stacker.table, name_columns(voters)
    rule = table.rules(row[None].copy())
    tests = [
        f"{columns[column].name} = {columns[column].values[value]}"
        for column, value in zip(stacker.columns[: table.length(rule[0])], row, strict=False)
    ]
    probabilities = table.counts.probabilities(rule)[0]
    names = stacker.config.class_names(stacker.labels)
    likely = (-probabilities).argsort(kind="stable")[: max(1, np.sum(probabilities >= _MIN_SHOWN))]
    answer = ", ".join(f"{names[k]} {probabilities[k]:.2f}" for k in likely)
    condition = f"if {', '.join(tests)} then" if tests else "no rule matches, so"
    return f"{condition} {answer} (rows: {table.counts.totals[rule[0]]:,.0f})"


def describe_table(stacker: Stacker, voters: Sequence[Voter], n_rules: int) -> str:
    """The members, the chosen columns and the `n_rules` commonest rules."""
    table, columns = stacker.table, name_columns(voters)
    leaves, examples = np.unique(table.leaves, return_index=True)
    commonest = examples[(-table.counts.totals[leaves]).argsort(kind="stable")[:n_rules]]
    otherwise = "drops its last columns until one does" if table.back_off else "gets the majority"
    return "\n".join(
        [
            f"Members: {', '.join(voter.name for voter in voters)}",
            f"Columns, in the order chosen: "
            f"{', '.join(columns[column].name for column in stacker.columns) or 'none'}",
            "([-1] is the vote for the token before, and [+1] for the token after.)",
            f"{len(leaves):,} rules from {table.database.counts.sum():,} rows. A row that no rule "
            f"matches {otherwise}.",
            "",
            "The commonest rules:",
            *(f"  {describe_rule(stacker, voters, table.database.rows[k])}" for k in commonest),
        ]
    )
