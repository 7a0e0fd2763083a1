"""The report in Chromium, which is looked for on PATH. Pages are opened as files."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack.cli import app

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
if not CHROMIUM:
    pytest.skip("needs Chromium", allow_module_level=True)
playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.heavy

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
SAMPLE = Path(__file__).parents[2] / "sample"
LABELS = [f"A_RATHER_LONG_LABEL_{number}" for number in range(30)]
MARKUP = "</script><u>&amp;"
ARABIC, HEBREW = "Google أعلنت عن هاتف جديد", "דוד נסע אל העיר"
LONG = "so many words " * 12 + "😀 Dr.  Lee,Jr came" + " and many more" * 12 + " xyzzy"
A4_WIDTH = 718  # In pixels, within margins of a centimetre.


def write_report(*arguments):
    result = CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return arguments[-1].as_uri()


@pytest.fixture(scope="module")
def rulers(tmp_path_factory):
    """Two rulers on 30 labels. The first misses 1,600 entities and mislabels 29."""
    folder = tmp_path_factory.mktemp("report")
    marked = [(f"w{number} here", f"w{number}", label) for number, label in enumerate(LABELS)]
    marked += [(f"miss {number}", "miss", LABELS[number % 2]) for number in range(1600)]
    marked += [(ARABIC, "Google", LABELS[2]), (HEBREW, "דוד", LABELS[2])]
    marked += [(LONG, "Lee", LABELS[3]), (f"x {MARKUP}", MARKUP, LABELS[4])]
    records = [
        {"text": text, "label": [[text.index(name), text.index(name) + len(name), label]]}
        for text, name, label in marked
    ]
    (folder / "gold.jsonl").write_text("\n".join(map(json.dumps, records)))
    for name, labels in (("first", LABELS[:1] * 30), ("second & last", LABELS)):
        nlp = spacy.blank("xx")
        patterns = [{"label": label, "pattern": f"w{n}"} for n, label in enumerate(labels)]
        nlp.add_pipe("entity_ruler").add_patterns(patterns)
        nlp.to_disk(folder / name)
    names = "first", "second & last", "gold.jsonl"
    return write_report(*(folder / name for name in names), "-o", folder / "report.html")


@pytest.fixture(scope="module")
def taggers(trained, tmp_path_factory):
    output = tmp_path_factory.mktemp("report") / "report.html"
    return write_report(trained("joint"), trained("stack"), SAMPLE / "test.conll", "-o", output)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("requestfailed", lambda request: problems.append(request.url))
    yield page
    page.close()
    assert not problems


def expect_total(page, total):
    playwright.expect(page.locator("#status")).to_contain_text(f" of {total} shown")


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def test_filters_count_truly_and_live_in_the_address(page, rulers):
    page.goto(rulers)
    expect_total(page, "1,633")
    page.click("#more")
    assert page.locator("#mistakes li").count() == 250
    page.select_option("[name=gold]", LABELS[1])
    expect_total(page, 801)
    page.select_option("[name=predicted]", LABELS[0])
    expect_total(page, 1)
    page.reload()
    expect_total(page, 1)
    assert "gold.jsonl, line 2," in page.inner_text("#mistakes")
    page.select_option("[name=model]", "second & last")
    page.reload()
    expect_total(page, 0)


def test_a_count_leads_to_as_many_errors(page, rulers):
    page.goto(rulers)
    cells = page.locator("#confusion td a")
    for cell in (cells.first, cells.nth(1), cells.last):
        cell.click()
        expect_total(page, cell.inner_text())
        playwright.expect(page.locator("#mistakes li").first).to_be_in_viewport()
    page.go_back()
    expect_total(page, cells.nth(1).inner_text())
    page.locator("#labels th a").first.click()
    expect_total(page, 829)


def test_search_finds_text_as_written(page, rulers):
    page.goto(rulers)
    for query, entity in (("dr.  lee,jr", "Lee"), (MARKUP, MARKUP), ("xyzzy", "Lee")):
        page.fill("[name=text]", query)
        expect_total(page, 1)
        assert page.inner_text(".sentence mark") == entity
    page.locator(".sentence button").first.click()
    assert page.text_content(".sentence") == LONG


@pytest.mark.parametrize("text", [ARABIC, HEBREW])
def test_right_to_left_words_run_leftwards(page, rulers, text):
    page.goto(f"{rulers}#model=first&text={text}")
    lefts = page.evaluate("""() => {
        const sentence = document.querySelector(".sentence"), lefts = [];
        const walker = document.createTreeWalker(sentence, NodeFilter.SHOW_TEXT);
        for (let node; (node = walker.nextNode()); )
            for (const word of node.data.matchAll(/\\S+/g)) {
                const range = new Range();
                range.setStart(node, word.index), range.setEnd(node, word.index + word[0].length);
                lefts.push(range.getBoundingClientRect().left);
            }
        return lefts;
    }""")
    assert len(lefts) == len(text.split()) and lefts == sorted(lefts, reverse=True)


def test_a_phone_shows_several_errors_and_keeps_headings(page, rulers, taggers):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(taggers)
    assert overflow(page) <= 0
    page.goto(f"{rulers}#model=first&text=xyzzy")
    assert overflow(page) <= 0
    assert page.locator("#mistakes li").bounding_box()["height"] < 640 / 4
    matrix = page.locator(".matrix .scroll").first
    assert matrix.evaluate("box => box.scrollWidth") < 1100
    matrix.evaluate("box => { box.scrollIntoView(); box.scrollTo(9999, 9999); }")
    for heading in (matrix.locator("thead th").last, matrix.locator("tbody th").last):
        playwright.expect(heading).to_be_in_viewport(ratio=0.95)


def test_print_cuts_nothing_off(page, rulers, taggers, tmp_path):
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    for address in (rulers, taggers):
        page.goto(address)
        assert overflow(page) <= 0
        right = "all => Math.max(...all.map(one => one.getBoundingClientRect().right))"
        assert page.eval_on_selector_all("table, img, pre", right) <= A4_WIDTH
    if not shutil.which("pdftotext"):
        pytest.skip("reading the PDF needs pdftotext")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"]).decode()
    assert len(re.findall(r"● *joint\d* +■ *stack", text)) >= 2


def test_from_a_wanted_score_to_the_cutoff(page, taggers):
    page.goto(taggers)
    points = page.evaluate("data.curves[0].points")
    for measure, own, other in (("precision", 1, 2), ("recall", 2, 1)):
        goal = int(100 * max(point[own] for point in points)) - 3
        page.select_option("[name=measure]", measure)
        page.fill("[name=percent]", str(goal))
        cutoff = float(re.search(r'"cutoff": ([\d.]+)', page.inner_text(".answer pre"))[1])
        reaching = {point[0]: point[other] for point in points if point[own] >= goal / 100}
        assert reaching[cutoff] == max(reaching.values())
    page.fill("[name=percent]", "100")
    assert "no cutoff reaches that" in page.inner_text(".answer")
