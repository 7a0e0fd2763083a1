"""Spanish F1 on text as it really comes, and after training on incomplete annotation.

python -m benchmarks.robustness --mirror DIR --output metrics/benchmark
"""

import random
import textwrap
import unicodedata

import spacy
from spacy.tokens import Doc, Span

from benchmarks.fitting import as_examples, fit
from benchmarks.runner import Data
from benchmarks.tables import parser_for, publish, table
from spacy_nerstack.doc_io.gold import COVERAGE_KEY
from spacy_nerstack.evaluation.metrics import label_scores, phrase_scores, tag_scores
from spacy_nerstack.tasks.outcomes import evaluate

MODELS = ("ner", "joint", "stack")
CASES = {
    "lower case": lambda token: token.lower_,
    "lower case after a first capital": lambda token: (
        token.text.capitalize() if token.is_sent_start else token.lower_
    ),
    "Title Case": lambda token: token.text.capitalize(),
    "capitals": lambda token: token.text.upper(),
}
SPACES = {"doubled spaces": "  ", "tabs": "\t", "no-break spaces": "\xa0"}


def copy(doc, *, spell=lambda token: token.text, sentences=True, tags=True, labels=None, hidden=()):
    """A gold Doc that is spelt otherwise, or that lacks some of its annotation."""
    new = Doc(
        doc.vocab,
        [spell(token) for token in doc],
        sent_starts=[token.is_sent_start for token in doc] if sentences else None,
        tags=[token.tag_ for token in doc] if tags else None,
    )
    kept = [e for e in doc.ents if e.start not in hidden and (not labels or e.label_ in labels)]
    missing = [new[i : i + 1] for i in hidden]
    new.set_ents([Span(new, e.start, e.end, e.label) for e in kept], missing=missing)
    if labels:
        new.user_data[COVERAGE_KEY] = labels
    return new


def f1(nlp, docs):
    return f"{100 * phrase_scores(evaluate(nlp, docs)).f1:.1f}"


def changed_entities(nlp, docs, rewrite):
    """Of the Docs that give the same words when rewritten, how many get other entities."""

    def read(text):
        doc = nlp(text)
        words = [token for token in doc if not token.is_space]
        texts = [unicodedata.normalize("NFC", token.text) for token in words]
        return texts, [(token.ent_iob, token.ent_type) for token in words]

    pairs = [(read(doc.text), read(rewrite(doc.text))) for doc in docs]
    same_words = [a[1] != b[1] for a, b in pairs if a[0] == b[0]]
    return f"{sum(same_words)} of {len(same_words)}"


def wrapped(text, width, newline):
    return newline.join(textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False))


def one_case(nlp, docs):
    """The F1 of sentences in one case as a share of their own F1, alone and inside a Doc."""

    def in_docs(spell):
        """Every third sentence of a Doc is respelt, and only those are scored."""
        changed = []
        for doc in docs:
            chosen = {token.i for sentence in list(doc.sents)[::3] for token in sentence}
            respelt = lambda token, chosen=chosen: spell(token) if token.i in chosen else token.text  # noqa: E731
            changed.append(copy(doc, spell=respelt, hidden=set(range(len(doc))) - chosen))
        return phrase_scores(evaluate(nlp, changed)).f1

    def alone(spell):
        return phrase_scores(evaluate(nlp, [copy(doc, spell=spell) for doc in sentences])).f1

    sentences = [sentence.as_doc() for doc in docs for sentence in doc.sents]
    clean = {score: score(lambda token: token.text) for score in (alone, in_docs)}
    rows = [
        [name, *(f"{score(spell) / f1:.0%}" for score, f1 in clean.items())]
        for name, spell in CASES.items()
    ]
    return table(
        ["Share of F1 kept, `ner.cfg`", "A sentence alone", "Inside an ordinary Doc"], rows
    )


def real_text(train, dev, test):
    models = [fit(name, train, dev) for name in MODELS]
    versions = {
        "F1, as given": test,
        "F1, no sentence starts": [copy(doc, sentences=False) for doc in test],
        "F1, all lower case": [copy(doc, spell=CASES["lower case"]) for doc in test],
        "F1, all capitals": [copy(doc, spell=CASES["capitals"]) for doc in test],
    }
    rows = [[name, *(f1(nlp, docs) for nlp in models)] for name, docs in versions.items()]
    rewrites = {name: lambda text, s=space: text.replace(" ", s) for name, space in SPACES.items()}
    rewrites["wrapping at 60 columns"] = lambda text: wrapped(text, 60, "\n")
    rewrites["wrapping at 100, with CRLF"] = lambda text: wrapped(text, 100, "\r\n")
    rewrites["decomposed accents"] = lambda text: unicodedata.normalize("NFD", text)
    for name, rewrite in rewrites.items():
        changes = [changed_entities(nlp, test, rewrite) for nlp in models]
        rows.append([f"Docs changed by {name}", *changes])
    header = ["Spanish test set", *(f"`{name}.cfg`" for name in MODELS)]
    return f"{table(header, rows)}\n{one_case(models[0], test)}"


def half_unknown(doc, rng):
    units = [range(e.start, e.end) for e in doc.ents] + [[t.i] for t in doc if not t.ent_type]
    return copy(doc, hidden={i for unit in units if rng.random() < 0.5 for i in unit})


def incomplete(train, dev, test):
    rng = random.Random(0)
    halved = [half_unknown(doc, rng) for doc in train]
    rows = [[f"Half unknown, `{n}.cfg`", f1(fit(n, halved, dev), test), ""] for n in MODELS]
    with_pos = [copy(doc, hidden=range(len(doc))) for doc in train[::2]]
    with_entities = [copy(doc, tags=False) for doc in train[1::2]]
    for name, docs in {
        "One half with POS, the other with entities": with_pos + with_entities,
        "One half alone, with both": train[1::2],
    }.items():
        outcome = evaluate(fit("joint", docs, dev), test)
        pos = tag_scores(outcome.gold_pos, outcome.predicted_pos).accuracy
        rows.append([name, f"{100 * phrase_scores(outcome).f1:.1f}", f"{100 * pos:.1f}"])
    return table(["Training data", "F1", "POS"], rows)


def new_label(train, dev, test):
    first, second = train[: len(train) // 2], train[len(train) // 2 :]
    old = [copy(doc, labels=["LOC", "ORG", "PER"]) for doc in first]
    new = [copy(doc, labels=["MISC"]) for doc in second]
    models = {
        "First half, fully annotated": fit("joint", first, dev),
        "Second half, fully annotated": fit("joint", second, dev),
        "First without MISC, second with MISC alone": fit("joint", old + new, dev),
        "First without MISC": (before := fit("joint", old, dev)),
    }
    scores = {name: label_scores(evaluate(nlp, test)) for name, nlp in models.items()}
    resumed = spacy.util.load_model_from_config(before.config).from_bytes(before.to_bytes())
    for _ in range(3):
        resumed.update(as_examples(old + new))
    scores["That model, trained on with both"] = label_scores(evaluate(resumed, test))
    labels = ["LOC", "ORG", "PER", "MISC"]
    rows = [[name, *(f"{100 * s[k].f1:.1f}" for k in labels)] for name, s in scores.items()]
    return table(["Training data", *labels], rows)


def main():
    given = parser_for(__doc__, "metrics/benchmark", "training/robustness").parse_args()
    data, nlp = Data.public("conll2002-es", given.work, given.mirror), spacy.blank("es")
    splits = [data.docs(split, nlp) for split in ("train", "dev", "test")]
    text = "\n".join(experiment(*splits) for experiment in (real_text, incomplete, new_label))
    publish(given.output, "robustness", text)


if __name__ == "__main__":
    main()
