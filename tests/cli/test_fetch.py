import functools
import hashlib
import http.server
import json
import os
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import spacy
from typer.testing import CliRunner

from spacy_nerstack.cli import app
from spacy_nerstack.corpus.datasets.catalogue import CORPORA, Download
from spacy_nerstack.corpus.datasets.unpack import SPLITS
from spacy_nerstack.pipeline.reader import read_gold, tokenizer_only
from spacy_nerstack.tasks.corpora import prepare_corpus

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def fetch(*arguments):
    return CliRunner().invoke(app, ["fetch", *map(str, arguments)])


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder on a loopback server, with a corpus "toy" that is fetched from it."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        sources = []
        for split in SPLITS:
            content = f"{split} B-SET\n".encode()
            (folder / split).write_bytes(content)
            url = f"http://127.0.0.1:{server.server_port}/{split}"
            sources.append(Download(split, url, hashlib.sha256(content).hexdigest()))
        monkeypatch.setitem(CORPORA, "toy", replace(CORPORA["wnut17"], downloads=tuple(sources)))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_a_damaged_download_is_fetched_again(served, tmp_path):
    out = tmp_path / "out"
    assert fetch("toy", out, "--mirror", "").exit_code == 0
    (out / "downloads" / "dev").write_text("cut sh")
    (served / "train").unlink()  # the sound copy needs no server
    assert fetch("toy", out).exit_code == 0
    assert [read_gold(out / split, spacy.blank("xx"))[0][0].text for split in SPLITS] == [*SPLITS]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("other")])
def test_a_missing_or_damaged_file_is_an_error(served, tmp_path, mirrored, damage):
    damage(served / "test")
    result = fetch("toy", tmp_path / "out", "--mirror", served if mirrored else "")
    assert result.exit_code == 1
    assert "Error: " in result.stderr and "/test" in result.stderr
    assert not (tmp_path / "out" / "train").exists()


def test_nerkor_is_verified_by_its_content(tmp_path):
    with zipfile.ZipFile(tmp_path / "nerkor.zip", "w") as archive:
        archive.writestr("NerKor/data/train/web/1.conllup", "Eva\tB-PER\n")
    result = fetch("nerkor", tmp_path / "out", "--mirror", tmp_path)
    assert result.exit_code == 1 and "damaged" in result.stderr


def test_sample_and_configs(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert fetch("sample", tmp_path, "--configs", "configs").exit_code == 0
    assert (tmp_path / "dev/dev.conll").read_bytes() == (ROOT / "sample/dev.conll").read_bytes()
    assert spacy.util.load_config(tmp_path / "configs/joint.cfg")["nlp"]["lang"] == "en"


def test_a_users_own_folder_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / "mine.conll").write_text("Eva B-PER\n")
    assert "not as this command wrote it" in fetch("sample", tmp_path).stderr
    assert (tmp_path / "train" / "mine.conll").exists()
    assert "Choose from" in fetch("conll2003", tmp_path).stderr


@pytest.mark.skipif(not os.environ.get("NERSTACK_MIRROR"), reason="NERSTACK_MIRROR is not set")
@pytest.mark.parametrize(
    ("name", "sentences"),
    [
        ("conll2002-es", [8323, 1915, 1517]),
        ("conll2002-nl", [15806, 2895, 5195]),
        ("szeged", [8172, 502, 900]),
        ("wnut17", [3394, 1009, 1287]),
        ("conll2000", [8043, 893, 2012]),
    ],
)
@pytest.mark.exhaustive
def test_real_corpora_have_their_published_sizes(name, sentences, tmp_path):
    paths = prepare_corpus(name, tmp_path, os.environ["NERSTACK_MIRROR"])
    splits = [read_gold(paths[split], tokenizer_only("xx")) for split in SPLITS]
    assert [
        sum((d.to_array("SENT_START") == 1).sum() for d in docs) for docs in splits
    ] == sentences


@pytest.mark.skipif(not os.environ.get("NERSTACK_MIRROR"), reason="NERSTACK_MIRROR is not set")
@pytest.mark.exhaustive
def test_nerkor_is_read_whole_with_its_one_junk_tag(tmp_path):
    assert fetch("nerkor", tmp_path, "--mirror", os.environ["NERSTACK_MIRROR"]).exit_code == 0
    messages = []
    folders = [tmp_path / split for split in SPLITS]
    docs = read_gold(folders, tokenizer_only("hu"), notify=messages.append)
    assert sum(map(len, docs)) == 1_017_338
    (fault,) = [message for message in messages if "unknown" in message]
    assert "jrc_1.conllup, line 568" in fault


def count_texts_and_spans(folder):
    """Counted from the files themselves, so that no tokenizer has a say."""
    if standoff := list(folder.glob("*.ann")):
        return len(standoff), sum(len(file.read_bytes().splitlines()) for file in standoff)
    records = list(map(json.loads, (folder / f"{folder.name}.jsonl").read_bytes().splitlines()))
    return len(records), sum(len(record["label"]) for record in records)


@pytest.mark.skipif(not os.environ.get("NERSTACK_MIRROR"), reason="NERSTACK_MIRROR is not set")
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("meddocan", [(500, 11333), (250, 5801), (250, 5661)]),
        ("references", [(1363, 7953), (151, 903), (1460, 8485)]),
        ("snips", [(12406, 32118), (1378, 3630), (700, 1794)]),
        ("cluener", [(9674, 21565), (1074, 2407), (1343, 3072)]),
        ("litbank", [(80, 11007), (10, 1457), (10, 1448)]),
    ],
)
def test_span_corpora_have_their_sizes_and_sound_offsets(name, sizes, tmp_path):
    assert fetch(name, tmp_path, "--mirror", os.environ["NERSTACK_MIRROR"]).exit_code == 0
    assert [count_texts_and_spans(tmp_path / split) for split in SPLITS] == sizes
    assert len(list(tmp_path.glob("raw/*.txt"))) == (20 if name == "litbank" else 0)
    messages = []
    docs = read_gold(tmp_path / "dev", tokenizer_only(CORPORA[name].lang), notify=messages.append)
    assert len(docs) == sizes[1][0]
    assert not [message for message in messages if "offsets" in message]
