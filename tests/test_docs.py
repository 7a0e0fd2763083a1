"""Every ```python and ```bash block of the manual runs, page by page and in order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spacy_nerstack.doc_io.spacy_internals import save_docs
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.M | re.S)


def with_examples(page):
    return BLOCK.search(page.read_text("utf-8"))


@pytest.mark.heavy
@pytest.mark.parametrize("page", list(filter(with_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, sample, trained):
    for name in ("sample", "configs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "corpus/sample").mkdir(parents=True)
    for split, docs in sample.items():
        save_docs(docs, tmp_path / f"corpus/sample/{split}.spacy")
    for name in ("joint", "ner", "stack", "hmm"):
        shutil.copytree(trained(name), tmp_path / f"training/sample/{name}/model-best")
    # One program for the page, so that a Python block may use the names of earlier ones.
    program = "import subprocess\n" + "".join(
        code if language == "python" else f"subprocess.check_call(['bash', '-ec', {code!r}])\n"
        for language, code in BLOCK.findall(page.read_text("utf-8"))
    )
    (tmp_path / "page.py").write_text(program, "utf-8")
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
