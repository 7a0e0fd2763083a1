"""Markdown tables of measurements."""

COLUMNS = {
    "f1": ("F1", "{:.1f}"),
    "raw_f1": ("F1 from raw text", "{:.1f}"),
    "pos": ("POS", "{:.1f}"),
    "ece": ("Calibration error", "{:.3f}"),
    "seconds": ("Training, s", "{:,.1f}"),
    "cpu_seconds": ("Training, CPU s", "{:,.1f}"),
    "precision": ("Precision", "{:.1f}"),
    "recall": ("Recall", "{:.1f}"),
    "inner_recall": ("Inner recall", "{:.1f}"),
    "cpu_words_s": ("Words per CPU s", "{:,.0f}"),
    "unmasked": ("Spans left partly unmasked", "{:,.0f}"),
    "words_s": ("Words/s", "{:,.0f}"),
    "raw_words_s": ("Words/s from raw text", "{:,.0f}"),
    "short_us": ("20 words, µs", "{:,.0f}"),
    "load_s": ("Load, s", "{:.2f}"),
    "disk_mb": ("Disk, MB", "{:.1f}"),
    "peak_mb": ("Training peak, MB", "{:,.0f}"),
}


def table(header, rows, n_left=1):
    rule = ["---"] * n_left + ["--:"] * (len(header) - n_left)
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, rule, *rows])


def measurements(names, rows, keys):
    """`rows` are pairs of the first cells and a dict of measurements."""
    body = [[*first, *(cell(key, values.get(key)) for key in keys)] for first, values in rows]
    return table([*names, *(COLUMNS[key][0] for key in keys)], body, len(names))


def cell(key, value):
    if value is None:
        return ""
    is_rough = key.endswith("words_s") and value >= 10_000
    return COLUMNS[key][1].format(round(value, -3) if is_rough else value)
