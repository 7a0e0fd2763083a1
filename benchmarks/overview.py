"""The table that ends `spacy project run all`.

python -m benchmarks.overview CORPUS
"""

import sys
from pathlib import Path

from benchmarks.process import read_json
from benchmarks.runner import Data, measure
from benchmarks.tables import measurements, publish

if __name__ == "__main__":
    corpus, rows = sys.argv[1], []
    metrics, folder = Path("metrics", corpus), Path("corpus", corpus)
    data = Data(folder, read_json(folder / "fetched.json")["lang"])
    for name in ("hmm", "stack", "ner", "joint"):
        figures = measure(Path("training", corpus, name, "model-best"), data, form="docs")
        rows.append(([f"{name}.cfg"], read_json(metrics / f"{name}-training.json") | figures))
    publish(
        metrics, "overview", measurements([corpus], rows, ["f1", "pos", "seconds", "words_s"]), rows
    )
    if corpus == "sample":
        print("The sample is tiny and model-labelled: these figures only show that it all runs.")
