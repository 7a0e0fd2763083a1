"""Commands set a pipeline up for speed, and must still give what `nlp.pipe` gives."""

import json
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack.cli import app

HERE = Path(__file__).parent


def run(command, model, texts, folder, *options):
    lines = (json.dumps({"text": text}) + "\n" for text in texts)
    (folder / "texts.jsonl").write_text("".join(lines))
    arguments = [command, str(model), str(folder / "texts.jsonl"), *options]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(map(json.loads, result.stdout.splitlines()))


@pytest.fixture(scope="module")
def news(sample):
    return [sentence.text for doc in sample["test"] for sentence in doc.sents]


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_tag_equals_pipe(path, news, tmp_path):
    if "encoder" in path.name:
        pytest.importorskip("onnxruntime")
    recorded = next(filter(Path.exists, (path / "answers.json", path / "expected.json")))
    texts = [*news, *(row[0] for row in json.loads(recorded.read_text()))]
    wanted = [
        [
            (
                span.start_char,
                span.end_char,
                span.label_,
                pytest.approx(span._.confidence, abs=1e-4),
            )
            for span in doc.spans.get("sc", doc.ents)
        ]
        for doc in spacy.load(path).pipe(texts)
    ]
    found = [
        [(ent["start"], ent["end"], ent["label"], ent["confidence"]) for ent in record["ents"]]
        for record in run("tag", path, texts, tmp_path)
    ]
    assert any(wanted) and found == wanted


def test_a_fixed_member_on_lower_case_votes_in_tag_and_suggest(tmp_path):
    names = [f"{a}{b}{c}" for a in "bcdfg" for b in "aeiou" for c in "klmnprst"]
    cities, nlp = set(names[::3]), spacy.blank("en")
    patterns = [{"label": "CITY", "pattern": [{"LOWER": city}]} for city in sorted(cities)]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    texts = [f"We saw {name.title()} there" for name in names]
    examples = [spacy.training.Example(nlp.make_doc(text), nlp(text)) for text in texts[:150]]
    nlp.disable_pipe("entity_ruler")
    nlp.add_pipe("nerstack_hmm")
    nlp.add_pipe("nerstack_stacker", config={"fixed_members": ["entity_ruler"]})
    nlp.initialize(lambda: examples)
    nlp.to_disk(tmp_path / "model")
    wanted = {doc.text for doc in nlp.pipe(texts[150:]) if doc.ents}
    assert len(wanted) == len(cities & set(names[150:]))
    tagged = run("tag", tmp_path / "model", texts[150:], tmp_path)
    assert {record["text"] for record in tagged if record["ents"]} == wanted
    for text in sorted(wanted)[:2]:
        assert run("suggest", tmp_path / "model", [text], tmp_path)[0]["spans"]
