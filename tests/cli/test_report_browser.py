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
SECOND = "clinical_notes_with_embeddings_2027 & more"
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
    for name, labels in (("first", LABELS[:1] * 30), (SECOND, LABELS)):
        nlp = spacy.blank("xx")
        patterns = [{"label": label, "pattern": f"w{n}"} for n, label in enumerate(labels)]
        nlp.add_pipe("entity_ruler").add_patterns(patterns)
        nlp.to_disk(folder / name)
    names = "first", SECOND, "gold.jsonl"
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
    page.select_option("[name=model]", SECOND)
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
    for section in ("scores", "labels", "confusion"):
        right = "all => Math.max(...all.map(one => one.getBoundingClientRect().right))"
        assert page.eval_on_selector_all(f"#{section} :is(.score, td a)", right) <= 360 * (
            1.5 if section == "labels" else 1
        )


def test_a_short_viewport_shows_rows_and_the_focused_count(page, rulers):
    page.set_viewport_size({"width": 640, "height": 300})
    page.goto(f"{rulers}#confusion")
    playwright.expect(page.locator("#confusion tbody tr").nth(2)).to_be_in_viewport()
    page.locator("#confusion td a").nth(9).focus()
    assert page.evaluate("""() => {
        const { x, y, width, height } = document.activeElement.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height / 2) === document.activeElement;
    }""")


def test_focus_follows_a_link_and_show_more(page, rulers):
    page.goto(rulers)
    page.locator("#confusion td a").first.press("Enter")
    expect_total(page, 800)
    page.keyboard.press("Tab")
    playwright.expect(page.locator("[name=model]")).to_be_focused()
    page.locator("#more").press("Enter")
    playwright.expect(page.locator("#mistakes li").nth(50)).to_be_focused()


def test_a_section_link_keeps_the_filter(page, rulers):
    page.goto(rulers)
    page.select_option("[name=gold]", LABELS[1])
    page.click("nav >> text=Labels")
    page.reload()
    expect_total(page, 801)
    playwright.expect(page.locator("#labels h2")).to_be_in_viewport()
    page.locator("#labels th a").first.click()
    expect_total(page, 829)
    page.go_back()
    expect_total(page, 801)


def test_labels_sort_and_the_text_filter_leaves_the_file_alone(page, rulers):
    page.goto(rulers)
    page.click("#labels button >> text=Gold")
    page.click("#labels button >> text=Gold")
    assert page.locator("#labels tbody th").first.inner_text() in LABELS[:2]
    page.click("#labels button >> text=Gold")
    assert page.locator("#labels tbody th").first.inner_text() in LABELS[5:]
    page.fill("[name=text]", "gold")
    expect_total(page, 0)
    page.goto(f"{rulers}#model=first&source=line+2,")
    expect_total(page, 1)


def test_a_count_of_leaks_leads_to_them(page, taggers):
    page.goto(taggers)
    (count := page.locator("#redaction td a").first).click()
    assert int(count.inner_text()) > 0
    expect_total(page, count.inner_text())


def test_print_cuts_nothing_off(page, rulers, taggers, tmp_path):
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    for address in (rulers, taggers):
        page.goto(address)
        assert overflow(page) <= 0
        right = "all => Math.max(...all.map(one => one.getBoundingClientRect().right))"
        assert page.eval_on_selector_all("table, img, pre", right) <= A4_WIDTH
        sizes = """all => all.filter(one => one.checkVisibility() && one.textContent.trim())
            .map(one => parseFloat(getComputedStyle(one).fontSize))"""
        assert min(page.eval_on_selector_all("body *", sizes)) >= 8 / 0.96  # 6.25 points.
        assert page.locator("table:not(:has(thead))").count() == 0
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
        reaching = {
            point[0]: point[other] for point in points if round(100 * point[own], 1) >= goal
        }
        assert reaching[cutoff] == max(reaching.values())
    page.fill("[name=percent]", "100")
    assert "no cutoff reaches that" in page.inner_text(".answer")
    page.fill("[name=percent]", "")
    assert "type a percentage" in page.inner_text(".answer")
    few = "[[0, 0.06, 0.9], [0.05, 0.72, 0.8951], [0.5, 0.9, 0.8]]"
    assert page.evaluate(f"choose({few}, 'recall', 95)") == [[0.05, 0.72, 0.8951], False]
    assert page.evaluate(f"choose({few}.slice(1), 'recall', 89.5)")[1]
    assert page.evaluate("choose([[0, 0.5, 0.8996]], 'recall', 90)")[1]
