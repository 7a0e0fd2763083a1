import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from typer.testing import CliRunner

from spacy_nerstack import evaluate, read_gold
from spacy_nerstack.cli import app
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.evaluation.metrics import phrase_scores
from spacy_nerstack.tasks.report.errors import direction
from spacy_nerstack.tasks.report.models import short_names

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).parents[2] / "sample"
MARKUP = '<u>"{x}$'


class Page(HTMLParser):
    """Each section's table rows, and all elements."""

    def __init__(self, source):
        super().__init__()
        self.source, self.rows, self.elements, self.in_cell = source, {}, [], False
        self.feed(source)
        self.data = json.loads(re.search('id="data">(.*?)</script>', source)[1])
        self.header = source[source.index("<header>") : source.index("</header>")]

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag == "section":
            self.section = self.rows[dict(attrs)["id"]] = []
        elif tag == "tr":
            self.section.append([])
        elif tag in ("td", "th"):
            self.section[-1].append("")
        self.in_cell = tag in ("td", "th") or (self.in_cell and tag != "small")

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self.in_cell:
            self.section[-1][-1] += data.strip()


def run(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)


def report(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    return Page(Path("report.html").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def small_case(tmp_path, monkeypatch):
    """A ruler with one right entity, one error of each kind, and 60 more that are spurious."""
    monkeypatch.chdir(tmp_path)
    nlp = spacy.blank("xx")
    save_ruler("ruler", {"Ann": "PER", "Oslo": "PER", "New": "LOC", "x": MARKUP})
    words = ["Ann", "Oslo", "New", "York", "Bob", MARKUP]
    gold = Doc(nlp.vocab, words, ents=["B-PER", "B-LOC", "B-LOC", "I-LOC", "B-PER", "O"])
    DocBin(docs=[gold, *[Doc(nlp.vocab, ["x"], ents=["O"])] * 61]).to_disk("gold.spacy")
    Path("train.conll").write_text("Ann\tB-LOC\nin\tO\nNew\tB-LOC\nYork\tI-LOC\nBob\tO\n")


def save_ruler(name, patterns):
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": label, "pattern": pattern} for pattern, label in patterns.items()]
    )
    nlp.to_disk(name)


def test_tables_of_any_pipeline():
    page = report("ruler", "gold.spacy", "--train", "train.conll")
    rows = page.rows
    assert rows["scores"][1] == ["ruler", "1.6", "25.0", "2.9"]
    assert ["PER", "50.0", "50.0", "50.0", "2", "2"] in rows["labels"]
    assert [MARKUP, "0.0", "–", "–", "0", "61"] in rows["labels"]
    assert rows["seen"][1][1:] == ["train.conll", "seen", "2", "100.0", "50.0", "66.7"]
    assert rows["seen"][2] == ["unseen", "2", "0.0", "0.0", "0.0"]
    assert rows["confusion"] == [
        ["", "LOC", "PER", MARKUP, "boundary", "missed"],
        ["LOC", "0", "1", "", "1", ""],
        ["PER", "", "1", "", "", "1"],
        ["boundary", "1", "", "", "", ""],
        ["spurious", "", "", "61", "", ""],
    ]
    assert rows["errors"][1] == ["ruler", "1", "61", "1", "1"]
    assert "finds 25.0% of the entities, and 1.6% of" in page.header
    assert "so those count as errors" in page.header
    shown = page.source[page.source.index("<body>") : page.source.index("<script")]
    assert not re.search("confiden|calibration|cutoff", shown, re.I)


def test_each_error_names_its_place():
    Path("notes").mkdir()
    Path("notes/a.conll").write_text("Ann\tB-PER\n\nHi\tO\nBob\tB-PER\n")
    records = [
        {"text": "Ann", "label": [[0, 3, "PER"]]},
        {"text": "😀  Cy", "label": [[3, 5, "PER"]]},
    ]
    Path("notes/b.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("notes/c.txt").write_text("Ann\nmet Di")
    Path("notes/c.ann").write_text("T1\tPER 0 3\tAnn\nT2\tPER 8 10\tDi\nT3\tPER 1 2\tzz\n")
    Path("gold.spacy").rename("notes/d.spacy")
    page = report("ruler", Path("notes").resolve())
    missed = [error for error in page.data["errors"][0] if error["kind"] == "missed"]
    texts = [page.data["passages"][error["passage"]]["text"] for error in missed]
    assert {
        text[slice(*error["gold"][0][:2])] + " in " + error["source"]
        for text, error in zip(texts, missed, strict=True)
    } == {
        "Bob in a.conll, line 3",
        "Cy in b.jsonl, line 2, characters 3–5",
        "Di in c.ann, text line 2, characters 8–10",
        "Bob in d.spacy, Doc 1",
    }
    assert "😀  Cy" in texts
    assert "c.ann, line 3" in page.header and str(Path.cwd()) not in page.source


def test_labels_and_training_data_for_each_model():
    save_ruler("other", {"Ann": "PERSON", "Oslo": "GPE", "x": "DATE"})
    mapping = "--map-labels other:PERSON=PER,GPE=LOC,DATE= --map-labels TYPO=PER"
    page = report(*f"ruler other gold.spacy --labels PER,LOC {mapping}".split())
    assert [row[1:3] for row in page.rows["scores"][1:]] == [["33.3", "25.0"], ["100.0", "50.0"]]
    assert "other: PERSON counts as PER, GPE counts as LOC, DATE is dropped" in page.header
    assert "TYPO, which no model predicts" in page.header
    assert "ruler: 61 of its entities count as neither" in page.header
    page = report("ruler", "other", "gold.spacy", "--train", "other=gold.spacy")
    assert "Not found" in page.rows["seen"][1][1] and page.rows["seen"][2][1] == "gold.spacy"
    assert "other: 4 of 4 gold entities are in sentences of its training data" in page.header
    assert "other: it has no label LOC, PER" in page.header
    assert report("other", "gold.spacy", "--untyped").rows["scores"][1][2] == "50.0"


def test_the_verdict_and_undefined_scores():
    (
        save_ruler("ann", {"Ann": "PER"}),
        save_ruler("bob", {"Bob": "PER"}),
        save_ruler("mute", {"q": "PER"}),
    )
    lines = [f"Ann\tB-PER\n{n}\tO\n" for n in range(20)] + ["Bob\tB-PER\n"]
    Path("g.conll").write_text("\n".join(lines))
    header = report("bob", "ann", "g.conll").header
    assert re.search("ann is better than bob by 88.5 .* is significant", header)
    page = report("mute", "bob", "g.conll")
    assert re.search("bob is ahead of mute by 9.1 .* not significant", page.header)
    assert page.rows["scores"][1][:4] == ["mute", "–", "0.0", "0.0"]


@pytest.mark.parametrize("ruler", [None, "before", "after"])
def test_each_cutoff_gives_what_the_page_says(trained, ruler):
    nlp = spacy.load(trained("ner"), config={"components.nerstack_joint.threshold": 0.7})
    if ruler:
        patterns = [{"label": "PER", "pattern": word} for word in ("the", "Korean", "Daniel")]
        nlp.add_pipe("entity_ruler", **{ruler: "nerstack_joint"}).add_patterns(patterns)
    nlp.to_disk("tuned")
    page = report("tuned", SAMPLE / "test.conll", "--map-labels", "MISC=MISC")
    (curve,) = page.data["curves"]
    points = curve["points"]
    assert curve["has_threshold"] and points[0][0] == 0
    assert 100 * points[0][2] > float(page.rows["scores"][1][2]) + 1
    gold = read_gold(SAMPLE / "test.conll", nlp)
    for cutoff, *scores in [*points[:: len(points) // 4], points[-1]]:
        settings = {curve["component"]: {"cutoff": float(f"{cutoff:.3f}"), "threshold": 0.0}}
        outcome = evaluate(spacy.load("tuned", config={"components": settings}), gold)
        assert phrase_scores(outcome)[:3] == pytest.approx(scores)


def test_nested_gold_has_inner_recall():
    spans = [[0, 12, "ORG"], [8, 12, "PER"], [0, 4, "LOC"]]
    records = [{"text": "Bank of Oslo", "label": spans}, {"text": "Ann", "label": [[0, 3, "PER"]]}]
    Path("g.jsonl").write_text("\n".join(map(json.dumps, records)))
    heads, row = report("ruler", "g.jsonl").rows["scores"]
    assert dict(zip(heads, row, strict=True))["Inner recall"] == "50.0"


def test_direction_is_that_of_most_words():
    assert direction("Google أعلنت عن هاتف") == direction("דוד בא") == "rtl"
    assert direction("محمد came home") == direction("12 + 3") == "ltr"


def test_text_stays_text_and_the_page_needs_nothing_else(tmp_path):
    Path("ruler").rename(MARKUP), Path("gold.spacy").rename(f"{MARKUP}.spacy")
    page = report(tmp_path / MARKUP, tmp_path / f"{MARKUP}.spacy")
    assert "u" not in dict(page.elements) and page.rows["scores"][1][0] == MARKUP
    links = [attrs.get("src", attrs.get("href", "#")) for _, attrs in page.elements]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert str(tmp_path) not in page.source


def test_our_models_side_by_side(trained, sample):
    page = report(trained("joint"), trained("stack"), SAMPLE / "test.conll")
    for row, kind in zip(page.rows["scores"][1:], ("joint", "stack"), strict=True):
        nlp = spacy.load(trained(kind))
        examples = []
        for gold in sample["test"]:
            starts = [token.is_sent_start for token in gold]
            doc = Doc(nlp.vocab, [token.text for token in gold], sent_starts=starts)
            examples.append(Example(nlp(doc), gold))
        assert row[3] == f"{100 * spacy.scorer.get_ner_prf(examples)['ents_f']:.1f}"
        assert 0 < float(row[5]) < 0.5
        assert (row[6] == "–") == (kind == "stack")
    # The training data is found through each model's config.
    sizes = [int(row[-4]) for row in page.rows["seen"][1:]]
    assert min(sizes) > 0 and sum(sizes[:2]) == sum(sizes[2:]) == 68
    members = [row for row in page.rows["members"] if re.match(r"\d+\. ", row[0])]
    assert len(members) > 2 and all(float(row[3]) > 0 for row in members)
    listed = [error["confidence"] or 0 for error in page.data["errors"][0]]
    assert listed[0] and listed == sorted(listed, reverse=True)
    assert "dev data" not in page.header
    assert "this is its dev data" in report(trained("ner"), SAMPLE / "dev.conll").header


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("nowhere gold.spacy", "not a pipeline"),
        ("ruler nothing.conll", "no such file"),
        ("ruler gold.spacy --output gold.spacy", "also an input"),
        ("ruler gold.spacy --map-labels PER", "Write FROM=TO"),
        ("ruler gold.spacy --map-labels PER=A,PER=B", "two names"),
        ("ruler gold.spacy --train rular=train.conll", "none of the models: ruler"),
    ],
)
def test_refusals(arguments, message):
    result = run(*arguments.split())
    assert result.exit_code == 1 and message in result.stderr


def test_names_are_as_short_as_tells_them_apart():
    assert short_names(["/a/es/ner/model-best", "/a/es/stack"]) == ["ner", "stack"]
    assert short_names(["/a/es/ner/model-best", "/a/nl/ner/model-best"]) == ["es/ner", "nl/ner"]


def test_a_member_with_other_labels_is_scored_on_boundaries(sample):
    nlp = spacy.blank("en", vocab=sample["train"][0].vocab)
    names = {ent.text for split in sample.values() for doc in split for ent in doc.ents}
    ruler = nlp.add_pipe("entity_ruler")
    ruler.add_patterns([{"label": "NAME", "pattern": name} for name in names])
    nlp.disable_pipe("entity_ruler")
    nlp.add_pipe("nerstack_hmm")
    nlp.add_pipe("nerstack_stacker", config={"fixed_members": ["entity_ruler"]})
    nlp.initialize(lambda: [Example(without_annotation(doc), doc) for doc in sample["train"]])
    nlp.to_disk("adapted")
    page = report("adapted", SAMPLE / "test.conll")
    (row,) = [row for row in page.rows["members"] if row[0].endswith("entity_ruler")]
    assert float(row[3]) > 90 and "entity_ruler <small>boundaries only" in page.source
