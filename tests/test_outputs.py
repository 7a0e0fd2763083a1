import os
import signal
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from spacy_nerstack.files.folders import files_under
from spacy_nerstack.files.outputs import atomic_output, open_output, printable, write_words


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(name, text="old"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def write(path, **rules):
    with open_output(Path(path), **rules) as file:
        file.write(b"new")


def test_printable_spells_out_every_control_code_and_keeps_words():
    controls = [chr(n) for n in range(0x110000) if unicodedata.category(chr(n)) in ("Cc", "Cs")]
    assert printable("".join(controls) + "\u202e\u2028").isprintable()
    assert printable("\x1b[2J\n\r", keep="\n") == "\\x1b[2J\n\\r"
    assert printable(words := "São می\u200cخواهم 👩\u200d🔬") == words


@pytest.mark.parametrize(
    "name, rules, message",
    [
        ("notes", {}, "may hold corrections"),
        ("notes", {"is_ours": Path.is_dir}, "not as this command wrote it"),
        ("notes", {"inputs": [Path("link")], "is_ours": Path.exists}, "also an input"),
        ("model/config.cfg", {}, "part of the pipeline"),
        ("model/vocab/empty", {}, "part of the pipeline"),
        ("locked", {"is_ours": Path.exists}, "read-only"),
        ("model", {}, "is a folder"),
        ("s3://bucket/out", {}, "s3://bucket/out is a URL"),
    ],
)
def test_refusals_change_nothing(name, rules, message):
    Path("link").symlink_to(make("notes")), make("locked").chmod(0o400)
    make("model/config.cfg"), make("model/meta.json"), make("model/vocab/empty", "")
    before = {path: path.is_file() and path.read_text() for path in Path().rglob("*")}
    with pytest.raises(ValueError, match=message):
        write(name, **rules)
    assert before == {path: path.is_file() and path.read_text() for path in Path().rglob("*")}


@pytest.mark.parametrize("text, is_ours", [("old", Path.exists), ("", None)])
def test_a_replaced_file_keeps_its_mode_and_its_links(text, is_ours):
    make("out", text).chmod(0o600), Path("link").symlink_to("out")
    write("link", is_ours=is_ours)
    assert Path("out").read_text() == "new" and Path("out").stat().st_mode & 0o777 == 0o600


def test_a_file_made_during_the_run_is_kept():
    with pytest.raises(ValueError, match="exists"), open_output(Path("out")):
        make("out")
    assert Path("out").read_text() == "old"


def test_a_folder_is_swapped_whole_or_left_alone(monkeypatch):
    def swap():
        with atomic_output(Path("model"), is_ours=Path.exists) as draft:
            make(draft / "new")

    def interrupted(path, target, rename=Path.rename):
        if (path / "new").exists():
            raise KeyboardInterrupt
        rename(path, target)

    make("model/old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupted)
        swap()
    assert list(Path().rglob("*")) == [Path("model"), Path("model/old")]
    swap()
    assert list(Path().rglob("*")) == [Path("model"), Path("model/new")]


@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_redirected_stream_is_added_to(mode):
    with Path("log").open(mode, buffering=0) as log:
        log.write(b"before ")
        write(f"/dev/fd/{log.fileno()}")
        with atomic_output(Path(f"/dev/fd/{log.fileno()}")) as draft:
            draft.write_text(" whole")
        log.write(b" after")
    assert Path("log").read_text() == "before new whole after"


def test_sigterm_leaves_the_old_output_and_no_draft():
    program = """
import os, pathlib, signal
from spacy_nerstack.cli.errors import user_errors
from spacy_nerstack.files.outputs import open_output
with user_errors(), open_output(pathlib.Path("out"), is_ours=os.path.exists):
    signal.raise_signal(signal.SIGTERM)
"""
    make("out")
    assert subprocess.run([sys.executable, "-c", program]).returncode == 128 + signal.SIGTERM
    assert list(Path().iterdir()) == [Path("out")] and Path("out").read_text() == "old"


def test_linked_folders_are_followed_once_and_loops_end():
    make("in/2024/a"), make("in/.hidden/b"), make("elsewhere/c"), make("beside")
    links = {"in/0-latest": "2024", "in/more": "../elsewhere", "elsewhere/back": "../in"}
    links |= {"in/2024/up": "../..", "in/broken": "nothing", "in/self": "self"}
    for link, target in links.items():
        Path(link).symlink_to(target)
    found = [path.as_posix() for path in files_under(Path("in"))]
    assert found == ["in/2024/a", "in/broken", "in/more/c", "in/self"]


def test_only_a_terminal_has_its_control_codes_spelt_out():
    screen, terminal = os.openpty()
    with os.fdopen(terminal, "wb") as shown, Path("file").open("wb") as stored:
        write_words(shown, b"\x1b[2J\tO"), write_words(stored, b"\x1b[2J\tO")
        assert os.read(screen, 99) == b"\\x1b[2J\tO"
    os.close(screen)
    assert Path("file").read_bytes() == b"\x1b[2J\tO"
