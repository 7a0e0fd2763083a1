"""The package and its models, installed away from the checkout. Nothing is downloaded."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT, SPLITS

pytestmark = pytest.mark.slow

OFFLINE = "-q", "--no-deps", "--no-build-isolation", "--no-index"


def python(*arguments, cwd):
    env = {**os.environ, "PYTHONPATH": str(cwd / "site")}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=cwd, env=env, text=True)


def copy_of_the_project(folder):
    shutil.copytree(ROOT / "configs", folder / "configs")
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "spacy_nerstack", folder / "spacy_nerstack", ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def as_wheel(source):
    python("-m", "pip", "wheel", *OFFLINE, ".", cwd=source)
    return next(source.glob("*.whl"))


def as_git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        subprocess.run(["git", *command], cwd=source, check=True, capture_output=True)
    return f"git+{source.as_uri()}"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("publish", "model"),
    [pytest.param(as_wheel, "ner", marks=pytest.mark.exhaustive), (as_git_url, "hmm")],
)
def test_an_installed_copy_trains_and_tags(tmp_path, publish, model):
    target = publish(copy_of_the_project(tmp_path / "source"))
    python("-m", "pip", "install", *OFFLINE, "--target", "site", target, cwd=tmp_path)
    options = "--lang", "en", "--model", model, "--output", "made"
    python("-m", "spacy", "nerstack", "train", SPLITS["train"], *options, cwd=tmp_path)
    program = """
import spacy, sys
print(spacy.load("made/model-best")("She flew to London.").ents)
print(*(sys.modules[name].__file__ for name in ("spacy_nerstack", "spacy_nerstack.lattice")))
"""
    entities, places = python("-c", program, cwd=tmp_path).splitlines()
    assert entities == "(London,)"
    assert places.count(str(tmp_path / "site")) == 2


def test_the_workflow_ends_in_a_table_and_its_package_requires_us(tmp_path):
    for name in ("configs", "sample", "benchmarks"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "project.yml", tmp_path)
    printed = python("-m", "spacy", "project", "run", "all", cwd=tmp_path)
    assert [line.split()[1] for line in printed.splitlines() if line.startswith("| ")][2:] == [
        f"{name}.cfg" for name in ("hmm", "stack", "ner", "joint")
    ]
    own = "train-own", ".", "--vars.files", "sample/dev.conll"
    assert "model-best" in python("-m", "spacy", "project", "run", *own, cwd=tmp_path)

    [package] = (tmp_path / "packages").iterdir()
    requirements = json.loads((package / "meta.json").read_text())["requirements"]
    assert any(line.replace("_", "-").startswith("spacy-nerstack") for line in requirements)
    python("-m", "pip", "install", *OFFLINE, "--target", "site", package, cwd=tmp_path)
    program = "import spacy; print(spacy.load('en_nerstack_joint')('She flew to London.').ents)"
    assert python("-c", program, cwd=tmp_path) == "(London,)\n"
