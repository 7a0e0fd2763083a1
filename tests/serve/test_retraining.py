"""The whole loop, with a server that has only Label Studio's export and tokens."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import spacy

from spacy_nerstack.files.outputs import checksum
from spacy_nerstack.tasks.loading import SavedPipeline
from spacy_nerstack.tasks.serve.label_studio import LabelStudio
from spacy_nerstack.tasks.serve.retraining import Retraining, retrain
from tests.serve.servers import CONFIG, made_up_note, marked, serving, wait_for

TOKEN = "personal.access.token"
QUICK = {"model": "ner", "tokenizer": "fine"}


@pytest.fixture
def studio():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer(body == {"refresh": TOKEN}, {"access": "short"})

        def do_GET(self):
            server.paths.append(self.path)
            self.answer(self.headers["Authorization"] == "Bearer short", server.tasks)

        def answer(self, is_allowed, body):
            self.send_response(server.status if is_allowed else 401)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tasks, server.paths, server.status = [], [], 200
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def submitted(count):
    notes = map(made_up_note, range(count))
    return [{"data": {"note": text}, "annotations": [{"result": own}]} for text, own in notes]


@pytest.mark.slow
def test_from_no_model_through_a_failure_and_a_restart(studio, tmp_path):
    log, output, (text, regions) = tmp_path / "log", tmp_path / "live", made_up_note(99)
    options = "--label-studio", studio.address, "-o", output, "--model", "ner", "--key", "k"

    def predict():
        body = {"project": "1.5", "label_config": CONFIG, "tasks": [{"data": {"note": text}}]}
        return client.post("/predict", json=body, auth=("", "k")).json()["results"][0]

    def change(tasks, awaited):
        studio.tasks = tasks
        for project in (1, 2) * 10:
            client.post(
                "/webhook", json={"action": "ANNOTATION_CREATED", "project": {"id": project}}
            )
        wait_for(lambda: awaited in log.read_text())

    with serving(log, *options, LABEL_STUDIO_API_KEY=TOKEN) as client:
        setup = {"project": "1.5", "schema": CONFIG, "hostname": "http://127.0.0.1:1"}
        assert client.post("/setup", json=setup, auth=("", "k")).status_code == 200
        assert predict()["result"] == []
        change(submitted(1), "Learnt 1 ")
        assert (first := predict())["result"]
        change(submitted(12), "out of fold")
        assert marked((second := predict())["result"]) == marked(regions)
        assert first["model_version"] != second["model_version"]
        wrong = {"start": 0, "end": 3, "text": "Secretname", "labels": ["PER"]}
        change(
            [own | {"annotations": [{"result": [{"value": wrong}]}]} for own in submitted(3)],
            "failed",
        )
        assert predict() == second
    assert set(studio.paths) == {"/api/projects/1/export?exportType=JSON"} and len(studio.paths) < 7
    assert not any(words in log.read_text() for words in (TOKEN, "Secretname", "flew"))
    assert len(spacy.load(output / "model-best")(text).ents) == 2
    with serving(log, *options, "--token", TOKEN) as client:
        assert predict() == second


def test_a_given_model_stays_until_it_is_beaten(studio, tmp_path):
    nlp = spacy.blank("xx")
    values = [region["value"] for number in range(10) for region in made_up_note(number)[1]]
    patterns = [{"label": own["labels"][0], "pattern": own["text"]} for own in values]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(given := tmp_path / "given")
    before, how = checksum(given), Retraining(LabelStudio(studio.address, TOKEN), (), QUICK)
    rounds = []
    for count in (10, 10, 30):
        studio.tasks, digest = submitted(count), rounds[-1].digest if rounds else ""
        rounds.append(retrain(how, 1, tmp_path / "live", digest, SavedPipeline(str(given))))
    assert [own.is_trained for own in rounds] == [True, False, True]
    assert [own.beats_rival for own in rounds] == [False, False, True] and checksum(given) == before


def test_a_wrong_token_is_named_and_a_redirect_is_not_followed(studio):
    with pytest.raises(ValueError, match="refuses the token"):
        LabelStudio(studio.address, "legacy").export(1)
    studio.status, studio.paths = 302, []
    with pytest.raises(ValueError, match="302"):
        LabelStudio(studio.address, TOKEN).export(1)
    assert studio.paths == []
