"""The table that ends `spacy project run all`.

python -m benchmarks.overview CORPUS
"""

import sys
from pathlib import Path

from benchmarks.process import read_json, run_python, write_json
from benchmarks.tables import measurements

if __name__ == "__main__":
    corpus, results = sys.argv[1], {}
    metrics = Path("metrics", corpus)
    for name in ("hmm", "stack", "ner", "joint"):
        model, test = f"training/{corpus}/{name}/model-best", f"corpus/{corpus}/test.spacy"
        run_python("-m", "benchmarks.measure", model, test, metrics / f"{name}.json")
        results[name] = read_json(metrics / f"{name}-training.json") | read_json(
            metrics / f"{name}.json"
        )
    write_json(metrics / "overview.json", results)
    rows = [([f"{name}.cfg"], values) for name, values in results.items()]
    print(measurements([corpus], rows, ["f1", "pos", "seconds", "words_s"]))
    if corpus == "sample":
        print("The sample is tiny and model-labelled: these figures only show that it all runs.")
