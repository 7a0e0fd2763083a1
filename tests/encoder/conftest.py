from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("onnxruntime") else ["test_*.py"]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from tests.encoder.tiny import write_tiny_bert

    return write_tiny_bert(tmp_path_factory.mktemp("tiny"))
