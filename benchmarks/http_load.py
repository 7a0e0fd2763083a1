"""Requests a second and latency of POST /entities on clinical notes, beside spaCy's `ner`.

python -m benchmarks.http_load --mirror DIR

Both pipelines are behind `serve`. spaCy's is untrained, which does not change the work of its
network. The clients run on the same machine, and send each test note once.
"""

import json
import re
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import spacy

from benchmarks import peers
from benchmarks.applied_tasks import write_task
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack import train

CLIENTS = (1, 8)


def load(model, texts, n_clients):
    command = [sys.executable, "-m", "spacy", "nerstack", "serve", str(model), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        port = next(
            int(m[1]) for line in server.stderr if (m := re.search(r"http://.*:(\d+)", line))
        )
        local = threading.local()

        def ask(body):
            connection = vars(local).setdefault("connection", HTTPConnection("127.0.0.1", port))
            started = time.perf_counter()
            connection.request("POST", "/entities", body)
            response = connection.getresponse()
            assert response.read() and response.status == 200
            return 1000 * (time.perf_counter() - started)

        try:
            bodies = [json.dumps({"text": text}).encode() for text in texts]
            ask(bodies[0])
            with ThreadPoolExecutor(n_clients) as pool:
                started = time.perf_counter()
                times = list(pool.map(ask, bodies[1:]))
            rate = len(times) / (time.perf_counter() - started)
        finally:
            server.terminate()
    return rate, statistics.median(times), statistics.quantiles(times, n=20)[-1]


def main():
    given = parser_for(__doc__, "metrics/benchmark", "training/applied").parse_args()
    write_task("meddocan", folder := given.work / "meddocan", given.mirror)
    ours = train(folder / "train.jsonl", folder / "served", lang="es", show=lambda line: None)
    peer = spacy.blank("es")
    ner = peer.add_pipe("ner")
    for label in ours.get_pipe("nerstack_joint").labels:
        ner.add_label(label)
    peer.initialize()
    peer.to_disk(folder / "served-ner")
    texts = [text for text, _ in peers.read_records(folder / "test.jsonl")]
    rows = [
        [name, n_clients, *(f"{value:,.0f}" for value in load(folder / model, texts, n_clients))]
        for n_clients in CLIENTS
        for name, model in (("Default", "served"), ("spaCy `ner`", "served-ner"))
    ]
    header = ["Pipeline", "Clients", "Requests/s", "Median, ms", "95th percentile, ms"]
    publish(given.output, "http-load", table(header, rows))


if __name__ == "__main__":
    main()
