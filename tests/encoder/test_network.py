"""The encoder against a stand-in for the hub on this machine: what it asks for, and what not."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.slow

READ = """
from spacy_nerstack.encoder.checkpoint import read_checkpoint
from spacy_nerstack.encoder.hub import ModelFiles
read_checkpoint(ModelFiles({name!r}), None)
"""
TAG = f"import spacy; spacy.load({str(ROOT / 'tests/saved/format-2/encoder')!r})('Eva left.')"


class Hub(BaseHTTPRequestHandler):
    """It has the model some/bert. Like a mirror, it gives no reason for a refusal."""

    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        folder, _, name = self.path.rpartition("/")
        path = self.server.model / name
        is_there = folder == "/some/bert/resolve/main" and path.is_file()
        data = path.read_bytes() if is_there else b""
        self.send_response(200 if is_there else self.server.refusal)
        self.send_header("Content-Length", str(len(data)))
        if is_there:
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def hub(tiny):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.model, server.requests, server.refusal = tiny, [], 404
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def python(hub, tmp_path):
    """Runs a program for a user who has set nothing, and returns its last line of errors."""
    unset = ("HF_", "ORT_", "XDG_", "DO_NOT_TRACK", "DISABLE_TELEMETRY", "CI")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HOME": str(tmp_path)}
    env |= dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1")

    def run(program, **more):
        command = [sys.executable, "-c", program]
        done = subprocess.run(command, env=env | more, capture_output=True, text=True)
        return done.stderr.splitlines()[-1] if done.returncode else ""

    return run


@pytest.mark.parametrize(
    "name, offline, message",
    [("no/such", 0, "no model of"), ("./a/b", 0, "not a folder"), ("a/b", 1, "Cannot reach")],
)
def test_an_unknown_name_and_no_network(python, name, offline, message):
    assert message in python(READ.format(name=name), HF_HUB_OFFLINE=str(offline))


@pytest.mark.parametrize("refusal", [403, 404])
def test_a_model_with_only_its_list_of_pieces_is_downloaded_once(python, hub, refusal):
    hub.refusal = refusal
    assert python(READ.format(name="some/bert")) == ""
    n_requests = len(hub.requests)
    assert python(READ.format(name="some/bert")) == ""
    assert python(READ.format(name="some/bert"), HF_HUB_OFFLINE="1") == ""
    assert len(hub.requests) == n_requests > 0


def test_a_mirror_may_be_given_endless_time(python):
    timeouts = dict.fromkeys(["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"], "1500000000")
    assert python(READ.format(name="some/bert"), **timeouts) == ""


@pytest.mark.parametrize("start", ["", "import huggingface_hub.file_download"])
def test_a_download_asks_for_the_models_files_and_tells_nothing(python, hub, start):
    python(start + READ.format(name="some/bert"), AI_AGENT="someone")
    assert {path.rpartition("/")[0] for path, _ in hub.requests} == {"/some/bert/resolve/main"}
    assert not [agent for _, agent in hub.requests if "agent/" in agent or "torch/" in agent]


def test_tagging_keeps_no_record_for_upload(python, hub, tmp_path):
    assert python(TAG) == ""
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == hub.requests == []


def test_the_users_own_choice_of_telemetry_stands(python):
    names = "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"
    program = f"import os, spacy_nerstack.encoder; exit(' '.join(map(os.getenv, {names})))"
    assert python(program) == "1 1"
    assert python(program, **dict.fromkeys(names, "0")) == "0 0"
