import pytest
import spacy

from spacy_nerstack.corpus.account import NOT_READ
from spacy_nerstack.corpus.options import ReadOptions
from spacy_nerstack.doc_io.sources import source_of
from spacy_nerstack.pipeline.reader import read_gold


def show(doc):
    """A Doc as `[Inés Vidal]PER met ?Lugo`, where ? marks an unknown token."""
    words = [("?" if token.ent_iob == 0 else "") + token.text for token in doc]
    for ent in doc.ents:
        words[ent.start] = "[" + words[ent.start]
        words[ent.end - 1] += f"]{ent.label_}"
    return " ".join(words)


class Reading:
    def __init__(self, docs, messages):
        self.docs = docs
        self.shown = " / ".join(map(show, docs))
        self.tags = " ".join(token.tag_ or "_" for doc in docs for token in doc)
        self.sources = [str(source_of(doc)).rpartition("/")[2] for doc in docs]
        self.unread = "".join(line for line in messages if line.startswith(NOT_READ))
        self.messages = "\n".join(line for line in messages if line != self.unread)


@pytest.fixture(scope="session")
def english():
    return spacy.blank("en")


@pytest.fixture(scope="session")
def read(english, tmp_path_factory):
    """Reads text or bytes as a file, one sentence to a Doc."""
    path = tmp_path_factory.mktemp("read") / "data.txt"

    def read_content(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        messages = []
        options = ReadOptions(**{"sentences_per_doc": 1, **options})
        return Reading(read_gold(path, english, options, notify=messages.append), messages)

    return read_content


@pytest.fixture
def read_folder(english, tmp_path_factory):
    """Reads a folder of files, given as content by name, one sentence to a Doc."""

    def read_files(files, **options):
        folder = tmp_path_factory.mktemp("folder")
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        labels = {str(folder / name): own for name, own in options.pop("labels", {}).items()}
        messages = []
        options = ReadOptions(sentences_per_doc=1, labels=labels, **options)
        return Reading(read_gold(folder, english, options, notify=messages.append), messages)

    return read_files
