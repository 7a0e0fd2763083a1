import re
import shutil

from spacy_nerstack.kernels import jit


def test_the_cache_key_covers_every_package_with_a_kernel():
    compiled = re.compile(r"^@(kernel|inlined|register_jitable)$", re.M)
    files = [path for path in jit.PACKAGE.rglob("*.py") if compiled.search(path.read_text("utf-8"))]
    assert {path.relative_to(jit.PACKAGE).parts[0] for path in files} <= set(jit.KERNEL_PACKAGES)


def test_a_constant_in_a_file_without_kernels_changes_the_cache_key(tmp_path, monkeypatch):
    before = jit._digest()
    shutil.copytree(jit.PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(jit, "PACKAGE", tmp_path / "copy")
    assert jit._digest.__wrapped__() == before
    table = tmp_path / "copy/stacking/table.py"
    table.write_text(table.read_text("utf-8").replace("1e-6", "1e-5"), "utf-8")
    assert jit._digest.__wrapped__() != before
