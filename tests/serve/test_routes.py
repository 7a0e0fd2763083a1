import json

import pytest
import spacy
from starlette.testclient import TestClient
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.serve.app import create_app
from spacy_nerstack.tasks.serve.projects import Projects
from spacy_nerstack.tasks.serve.retraining import without_quotes
from tests.serve.servers import CONFIG

TEXT = "😀 Mira Holt left the Bank of Oslo for Lisbon."


@pytest.fixture(scope="module")
def projects(trained):
    return Projects(SavedPipeline(str(trained("ner"))), None, None)


@pytest.fixture(scope="module")
def client(projects):
    return TestClient(create_app(projects, key=None, on_loopback=True), "http://localhost:9090")


def test_entities_are_those_of_the_pipeline(client, trained):
    wanted = spacy.load(trained("ner"))(TEXT).ents
    found = client.post("/entities", json={"text": TEXT}).json()
    assert [
        (e["start"], e["start_offset"], e["text"], e["label"], e["confidence"]) for e in found
    ] == [
        (e.start_char, e.start_char + 1, e.text, e.label_, round(e._.confidence, 4)) for e in wanted
    ]
    assert found and client.post("/entities", json={"texts": ["", TEXT]}).json() == [[], found]


def test_predictions_use_the_projects_names_and_labels(client):
    version = client.post("/setup", json={"project": "3.17", "schema": CONFIG}).json()[
        "model_version"
    ]
    texts = ["It rained.", TEXT, None, "Zork of Quux met Blorp.", "!" * 9000]
    tasks = [{"data": {"note": text}} for text in texts]
    answer = client.post(
        "/predict", json={"tasks": tasks, "label_config": CONFIG, "project": "3.17"}
    )
    results = answer.json()["results"]
    assert [own["model_version"] for own in results] == [version] * 5
    assert 0 < results[3]["score"] < results[0]["score"] <= 1
    assert results[2]["result"] == results[4]["result"] == []
    regions = results[1]["result"]
    assert {(own["from_name"], own["to_name"]) for own in regions} == {("ner", "body")}
    assert {own["value"]["labels"][0] for own in regions} == {"PER", "LOC"}
    assert all(TEXT[v["start"] : v["end"]] == v["text"] for v in (r["value"] for r in regions))


@pytest.mark.parametrize(
    "path, body, status, cause",
    [
        ("/entities", b"{", 400, "JSON"),
        ("/entities", b"[" * 100_000, 400, "JSON"),
        ("/entities", {"text": 3}, 422, "not a string"),
        ("/entities", {"texts": "a"}, 422, "Send"),
        ("/entities", {"text": "\ud800"}, 422, "surrogate"),
        ("/entities", {"text": "!" * 9000}, 422, "symbols"),
        ("/entities", {"text": "a " * 600_000}, 422, "Split"),
        ("/entities", {"text": "a", "cutoff": "low"}, 422, "cutoff"),
        ("/webhook", b" " * (17 << 20), 413, "16 MB"),
        ("/webhook", {"project": "../1"}, 422, "project"),
        ("/predict", {"tasks": [1], "label_config": CONFIG}, 422, "data"),
        ("/predict", {"tasks": [], "label_config": "<View/>"}, 422, "Labels"),
        ("/setup", {"project": 1, "schema": "<!DOCTYPE a><a/>"}, 422, "DOCTYPE"),
    ],
    ids=lambda value: str(value)[:12].encode(errors="replace").decode(),
)
def test_bad_requests_are_refused_with_their_cause(client, path, body, status, cause):
    answer = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert answer.status_code == status and cause in answer.json()["error"]


def test_loopback_refuses_a_foreign_host_and_web_pages(client):
    for host, status in (("[::1]:80", 200), ("127.0.0.1", 200), ("localhost.example", 403)):
        assert client.get("/health", headers={"Host": host}).status_code == status
    assert (
        client.post("/entities", json={"text": "a"}, headers={"Origin": "null"}).status_code == 403
    )


def test_a_key_guards_all_but_events(projects):
    client = TestClient(create_app(projects, key="sésame", on_loopback=False))
    for path in ("/entities", "/setup", "/predict"):
        assert client.post(path, json={}, auth=("me", "wrong")).status_code == 401
    assert client.get("/health").status_code == 401
    assert client.get("/health", auth=("anybody", "sésame")).status_code == 200
    assert client.post("/webhook", json={"project": {"id": 1}}).status_code == 200


def test_unsafe_options_are_refused(trained):
    def error(*arguments):
        return CliRunner().invoke(app, ["serve", *map(str, arguments)]).stderr

    retrain = "--label-studio", "http://localhost:1", "--token", "t", "--output"
    assert "--key" in error(trained("ner"), "--host", "0.0.0.0")
    assert "never written" in error(trained("ner"), *retrain, trained("ner").parent)
    assert "--label-studio" in error()


def test_a_logged_message_has_no_quotation():
    message = (
        f"a.json, record 2: offsets give {"O'Neil"!r}, not the span's own text {'Ana'!r}; left"
    )
    assert without_quotes(message) == "a.json, record 2: offsets give […]; left"
    assert without_quotes("the record 'Ana Li") == "the record […]"
