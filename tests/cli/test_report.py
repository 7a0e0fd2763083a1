import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.doc_io.gold import without_annotation
from spacy_nerstack.tasks.report import page as report_module
from spacy_nerstack.tasks.report.systems import short_names

SAMPLE = Path(__file__).parents[2] / "sample"
MARKUP = '<u>"{x}$'


class Page(HTMLParser):
    """Each section's table rows, and all elements."""

    def __init__(self, source):
        super().__init__()
        self.source, self.rows, self.elements, self.in_cell = source, {}, [], False
        self.feed(source)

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
    patterns = {"Ann": "PER", "Oslo": "PER", "New": "LOC", "x": MARKUP}
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": label, "pattern": pattern} for pattern, label in patterns.items()]
    )
    nlp.to_disk("ruler")
    words = ["Ann", "Oslo", "New", "York", "Bob", MARKUP]
    gold = Doc(nlp.vocab, words, ents=["B-PER", "B-LOC", "B-LOC", "I-LOC", "B-PER", "O"])
    DocBin(docs=[gold, *[Doc(nlp.vocab, ["x"], ents=["O"])] * 61]).to_disk("gold.spacy")
    Path("train.conll").write_text("Ann\tB-LOC\nin\tO\nNew\tB-LOC\nYork\tI-LOC\nBob\tO\n")


def test_tables_of_any_pipeline():
    rows = report("ruler", "gold.spacy", "--train", "train.conll").rows
    assert rows["scores"][1] == ["ruler", "1.6", "25.0", "2.9", "–", "–", "–"]
    assert ["PER", "2", "50.0", "50.0", "50.0"] in rows["labels"]
    assert rows["seen"][2][1:] == ["train.conll", "2", "100.0", "50.0", "66.7", "2", *["0.0"] * 3]
    assert rows["confusion"] == [
        ["", "LOC", "PER", MARKUP, "none"],
        ["LOC", "", "1", "", "1"],
        ["PER", "", "1", "", "1"],
        ["none", "1", "", "61", ""],
    ]
    assert rows["errors"][1] == ["ruler", "1", "61", "1", "1"]


def test_text_stays_text_and_the_page_needs_nothing_else(tmp_path):
    Path("ruler").rename(MARKUP), Path("gold.spacy").rename(f"{MARKUP}.spacy")
    page = report(tmp_path / MARKUP, tmp_path / f"{MARKUP}.spacy")
    assert "u" not in dict(page.elements) and page.rows["scores"][1][0] == MARKUP
    links = [attrs.get("src", attrs.get("href", "#")) for _, attrs in page.elements]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert str(tmp_path) not in page.source


def test_long_lists_are_cut_and_say_so(monkeypatch):
    monkeypatch.setattr(report_module, "MAX_LISTED", 10)
    page = report("ruler", "gold.spacy")
    assert [tag for tag, _ in page.elements].count("li") == 13
    assert "61 <small>10 listed" in page.source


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
    assert all(int(row[2]) > 0 and int(row[2]) + int(row[6]) == 68 for row in page.rows["seen"][2:])
    members = [row for row in page.rows["members"] if re.match(r"\d+\. ", row[0])]
    assert len(members) > 2 and all(float(row[3]) > 0 for row in members)
    listed = re.findall(r'data-system="0".*\n.*</strong> ([\d.]+)', page.source)
    assert listed and listed == sorted(listed, reverse=True)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_filters_in_a_browser(tmp_path):
    probe = """<script>
    const shown = () => document.querySelectorAll("#mistakes li:not([hidden])").length;
    function choose(name, value) {
      form.reset();
      form.elements[name].value = value;
      form.dispatchEvent(new Event("input"));
      return shown();
    }
    const counts = [shown(), (more.click(), shown())];
    counts.push(choose("kind", "boundary"), choose("label", "0"), choose("text", "oslo new york"));
    document.title = JSON.stringify(counts);
    </script>"""
    Path("probe.html").write_text(report("ruler", "gold.spacy").source + probe, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.check_output([*command, (tmp_path / "probe.html").as_uri()], timeout=120)
    title = re.search("<title>(.*)</title>", dom.decode())[1]
    assert json.loads(html.unescape(title)) == [50, 64, 1, 2, 3]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("nowhere gold.spacy", "not a pipeline"),
        ("ruler nothing.conll", "no such file"),
        ("ruler gold.spacy --output gold.spacy", "also an input"),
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
