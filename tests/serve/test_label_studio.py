"""Against a real Label Studio. NERSTACK_LABEL_STUDIO names its program."""

import json
import os
import socket
import subprocess
from contextlib import suppress

import httpx2
import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack import read_gold
from spacy_nerstack.cli import app
from tests.serve.servers import CONFIG, made_up_note, marked, serving, wait_for

PROGRAM, TOKEN = os.environ.get("NERSTACK_LABEL_STUDIO"), "testtoken123"
pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not PROGRAM, reason="needs Label Studio")]
OFFLINE = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false"}
OFFLINE |= {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
LOCAL_BACKEND = {"ML_BLOCK_LOCAL_IP": "false", "SSRF_PROTECTION_ENABLED": "false"}


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, folder = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("label-studio")
    command = f"start --no-browser --internal-host 127.0.0.1 --port {port} --host {address} "
    command += f"--username me@example.com --password testpass123 --user-token {TOKEN} "
    command += "--enable-legacy-api-token"
    env = os.environ | OFFLINE | LOCAL_BACKEND | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}
    headers = {"Authorization": f"Token {TOKEN}"}

    def is_up():
        with suppress(httpx2.TransportError):
            return client.get("/health").is_success

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([PROGRAM, *command.split()], env=env, stdout=log, stderr=log) as process,
        httpx2.Client(base_url=address, headers=headers, trust_env=False, timeout=120) as client,
    ):
        try:
            wait_for(is_up, 600)
            yield client
        finally:
            process.terminate()


def post(studio, path, body):
    return studio.post(path, json=body).raise_for_status().json()


def test_from_an_empty_project_to_right_suggestions(studio, tmp_path):
    log, notes = tmp_path / "log", dict(map(made_up_note, range(30)))
    project = post(studio, "/api/projects/", {"title": "notes", "label_config": CONFIG})["id"]
    options = "--label-studio", studio.base_url, "-o", tmp_path / "live", "--key", "k"
    with serving(log, *options, LABEL_STUDIO_API_KEY=TOKEN) as backend:
        key = {"auth_method": "BASIC_AUTH", "basic_auth_user": "me", "basic_auth_pass": "k"}
        post(
            studio,
            "/api/ml/",
            {"project": project, "url": str(backend.base_url), "title": "live"} | key,
        )
        post(studio, f"/api/projects/{project}/import", [{"note": text} for text in notes])
        suggested = []
        for count in range(1, 14):
            task = studio.get(f"/api/projects/{project}/next").json()
            regions = notes[task["data"]["note"]]
            guess = task["predictions"][0]["result"] if task["predictions"] else []
            suggested.append((marked(guess), marked(regions)))
            post(studio, f"/api/tasks/{task['id']}/annotations/", {"result": regions})
            if count in (1, 12):
                wait_for(lambda count=count: f"Learnt {count} " in log.read_text())
    assert not suggested[0][0] and suggested[1][0] and suggested[-1][0] == suggested[-1][1]


def test_a_file_of_suggest_goes_through_it_and_back(studio, trained, tmp_path):
    config = CONFIG.replace('"ner"', '"label"').replace("body", "text").replace("$note", "$text")
    project = post(studio, "/api/projects/", {"title": "file", "label_config": config})["id"]
    (tmp_path / "pool.txt").write_text("😀 Mira Holt flew to Lisbon.\nZorka Melnik stayed at home.")
    arguments = [
        "suggest",
        str(trained("ner")),
        str(tmp_path / "pool.txt"),
        "--tool",
        "label-studio",
    ]
    post(
        studio,
        f"/api/projects/{project}/import",
        json.loads(CliRunner().invoke(app, arguments).stdout),
    )
    task = studio.get(f"/api/projects/{project}/next").json()
    (prediction,) = task["predictions"]
    assert 0 < prediction["score"] <= 1
    post(studio, f"/api/tasks/{task['id']}/annotations/", {"result": prediction["result"]})
    export = studio.get(f"/api/projects/{project}/export?exportType=JSON")
    (tmp_path / "export.json").write_bytes(export.content)
    (doc,) = read_gold(tmp_path / "export.json", spacy.blank("en"))
    assert doc.user_data["nerstack_chosen"]
    assert (
        [ent.text for ent in doc.ents]
        == [own["value"]["text"] for own in prediction["result"]]
        != []
    )
