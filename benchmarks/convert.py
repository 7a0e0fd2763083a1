"""The `convert` step of `spacy project run all`.

python -m benchmarks.convert corpus/CORPUS
"""

import sys
from pathlib import Path

from spacy_nerstack.tasks.corpora import convert_corpus

if __name__ == "__main__":
    convert_corpus(Path(sys.argv[1]), show=print)
