"""How cost grows with the corpus, the labels, the Doc and the cores.

python -m benchmarks.scaling --mirror DIR --output metrics/benchmark
"""

import zlib

import spacy
from spacy.tokens import Span

from benchmarks.measure import timed
from benchmarks.process import read_json, run_python
from benchmarks.runner import Data, Run, title
from benchmarks.tables import cell, measurements, parser_for, publish, table
from spacy_nerstack.corpus.files import list_files
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.corpus.reading import parse_files
from spacy_nerstack.pipeline.reader import read_gold, tokenizer_only


def forty_types(docs):
    """Split each label ten ways, by the entity's first letter."""
    for doc in docs:
        kinds = [f"{ent.label_}{zlib.crc32(ent.text[0].encode()) % 10}" for ent in doc.ents]
        doc.ents = [Span(doc, e.start, e.end, k) for e, k in zip(doc.ents, kinds, strict=True)]
    return docs


def training(spanish, nerkor, xpos):
    tenth = nerkor.derived("@tenth", train=lambda docs: docs[::10])
    forty = spanish.derived("@40", **dict.fromkeys(("train", "dev", "test"), forty_types))
    rows = [
        ([name, title(system)], Run(data, system).train() | Run(data, system).measure(form="docs"))
        for name, data, systems in (
            ("NerKor, a tenth", tenth, ("joint", "stack")),
            ("NerKor", nerkor, ("joint", "stack")),
            ("NerKor, XPOS tags", xpos, ("joint",)),
            ("Spanish", spanish, ("ner", "stack")),
            ("Spanish, 40 types", forty, ("ner", "stack")),
        )
        for system in systems
    ]
    keys = ["f1", "pos", "seconds", "peak_mb", "words_s", "disk_mb"]
    return measurements(["Corpus", "System"], rows, keys)


def serving(spanish):
    def probe(system, kind, size):
        run, test = Run(spanish, system), spanish.folder / "test.spacy"
        output = run.folder / "serving.json"
        command = "-m", "benchmarks.serving", run.model, test, output, kind, size
        run_python("-m", "benchmarks.process", run.folder / "probe.json", *command)
        return read_json(output)

    columns = []
    for system in ("ner", "stack"):
        column = {}
        for size in (100_000, 1_000_000):
            found = probe(system, "long-doc", size)
            column[f"One Doc of {size:,} tokens"] = "{seconds:.2f} s, +{added_mb:.0f} MB".format(
                **found
            )
        peaks = probe(system, "new-words", 10_000_000)["peaks_mb"]
        column["Memory after 1, 5 and 10 million new words, MB"] = ", ".join(
            f"{peaks[i]:.0f}" for i in (0, 4, 9)
        )
        for n in (1, 2):
            found = probe(system, "cores", n)
            column[f"Docs, threads={n}, words/s"] = cell("words_s", found["threads"])
            column[f"Text with `n_process={n}`, words/s"] = cell("words_s", found["processes"])
        columns.append(column)
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return table(["Spanish", title("ner"), title("stack")], rows)


def reading(nerkor):
    def quiet(message):
        pass

    files, rows = list_files(nerkor.folder / "train"), []
    for name, some in (("a tenth", files[::10]), ("all", files)):
        parsed, seconds = timed(parse_files, some, None, ReadOptions())
        n_tokens, times = (
            sum(len(t.tokens) for own in parsed.texts.values() for t in own),
            [seconds],
        )
        del parsed
        for nlp in (tokenizer_only("hu"), spacy.blank("hu")):
            times.append(timed(lambda s=some, n=nlp: read_gold(s, n, notify=quiet))[1])
        rows.append([f"NerKor, {name}", *(cell("words_s", n_tokens / time) for time in times)])
    header = [
        "Reading, tokens/s",
        "Parsed and checked",
        "To Docs, in `convert`",
        "To Docs, new `hu` Vocab",
    ]
    return table(header, rows)


def main():
    given = parser_for(__doc__, "metrics/benchmark", "training/scaling").parse_args()
    place = given.work, given.mirror
    spanish, nerkor = (Data.public(name, *place) for name in ("conll2002-es", "nerkor"))
    xpos = Data.public("nerkor", *place, "+xpos", pos_column="XPOS")
    parts = [
        reading(nerkor),
        training(spanish, nerkor, xpos),
        serving(spanish),
    ]
    publish(given.output, "scaling", "\n".join(parts))


if __name__ == "__main__":
    main()
