"""One measurement of a saved pipeline under load, in a fresh process.

python -m benchmarks.serving MODEL TEST.spacy OUT.json long-doc|new-words|cores SIZE
"""

import random
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import spacy
from spacy.tokens import Doc

from benchmarks.measure import FIRST_TEXT, timed
from benchmarks.process import write_json
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.pipeline.reader import read_gold


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (
        20 if sys.platform == "darwin" else 10
    )


def long_doc(nlp, docs, n_tokens):
    """One Doc with no sentence start and no full stop."""
    words = [token.text for doc in docs for token in doc if token.text not in ".!?"]
    doc = Doc(nlp.vocab, (words * (n_tokens // len(words) + 1))[:n_tokens])
    before, (_, seconds) = peak_mb(), timed(nlp, doc)
    return {"seconds": seconds, "added_mb": peak_mb() - before}


def new_words(nlp, docs, n_tokens):
    """Peak memory after each tenth of a stream in which no word comes twice."""
    rng, peaks = random.Random(0), []
    for _ in range(10):
        for _ in range(n_tokens // 100_000):
            with nlp.memory_zone():
                words = [rng.randbytes(5).hex().title() for _ in range(10_000)]
                list(nlp.pipe(Doc(nlp.vocab, words[i : i + 100]) for i in range(0, 10_000, 100)))
        peaks.append(peak_mb())
    return {"peaks_mb": peaks}


def cores(nlp, docs, n_workers):
    """Words a second from ten copies of the corpus: as Docs in threads, as text in processes."""
    n_words = 10 * sum(map(len, docs))
    copies = [[without_annotation(doc) for doc in docs] for _ in range(10)]
    with ThreadPoolExecutor(n_workers) as pool:
        started = time.perf_counter()
        list(pool.map(lambda copy: list(nlp.pipe(copy)), copies))
        threads = time.perf_counter() - started
    _, processes = timed(
        list, nlp.pipe([doc.text for doc in docs] * 10, n_process=n_workers, batch_size=200)
    )
    return {"threads": n_words / threads, "processes": n_words / processes}


if __name__ == "__main__":
    model, test, output, kind, size = sys.argv[1:]
    loaded = spacy.load(model)
    loaded(FIRST_TEXT)
    measure = {"long-doc": long_doc, "new-words": new_words, "cores": cores}[kind]
    write_json(output, measure(loaded, read_gold([test], loaded), int(size)))
