"""Real text, and the life of a component in a server."""

import os
import pickle
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_nerstack.storage import container
from tests.pipeline.stacks import examples_of

pytestmark = pytest.mark.slow

TEXT = "Zoë Müller met José Núñez in São Paulo. They flew to New York on Monday."


@pytest.fixture(params=["joint", "ner", "stack"])
def path(request, trained):
    return trained(request.param)


@pytest.fixture
def nlp(path):
    return spacy.load(path)


@pytest.fixture
def texts(sample):
    sentences = [sentence.text for doc in sample["test"] for sentence in doc.sents]
    return [*sentences, "", TEXT.lower(), " ", TEXT.upper(), *(doc.text for doc in sample["dev"])]


def result(doc):
    ents = [(ent.start, ent.end, ent.label_, ent._.confidence) for ent in doc.ents]
    return ents, [token.tag_ for token in doc]


@pytest.mark.parametrize("space", ["  ", "\t", "\xa0"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("split", [False, True])
def test_whitespace_and_decomposed_accents_change_nothing(nlp, space, form, split):
    def entities(text):
        doc = nlp(text)
        assert not any(ent[0].is_space or ent[-1].is_space for ent in doc.ents)
        texts = [unicodedata.normalize("NFC", " ".join(ent.text.split())) for ent in doc.ents]
        return texts, [(ent.label_, ent._.confidence) for ent in doc.ents]

    if split:
        nlp.add_pipe("sentencizer", first=True)
    assert "New York" in entities(TEXT)[0]
    assert entities(space + unicodedata.normalize(form, TEXT).replace(" ", space)) == entities(TEXT)


def test_text_without_case_is_still_tagged(trained):
    nlp = spacy.load(trained("ner"))
    text = "She flew from Lisbon to London."
    assert result(nlp(text.lower())) == result(nlp(text.upper()))
    assert nlp(text.lower()).ents


def test_odd_text_passes_through(nlp):
    odd = ["", " ", "\n\n", "🚣 👩‍🔬", "ᚠᚢᚦ 東京 שלום", "a\0b", "́", "ß" * 9, ". . ."]
    docs = [*map(nlp, odd), *nlp.pipe(odd), nlp(Doc(nlp.vocab, ["Oslo", "X" * 100_000]))]
    assert [doc.text for doc in docs[:-1]] == odd * 2
    assert all(token.ent_iob for doc in docs for token in doc)


def test_new_entities_do_not_inherit_the_ids_of_removed_ones(nlp):
    doc = nlp.make_doc(TEXT)
    doc.ents = [Span(doc, 0, len(doc), "OLD", kb_id="Q1", span_id="rule")]
    doc.ents = []  # spaCy leaves the ids on the tokens.
    assert {(ent.kb_id_, ent.id_) for ent in nlp(doc).ents} == {("", "")}


def test_one_long_doc_without_sentence_breaks(nlp):
    doc = nlp(Doc(nlp.vocab, ["she", "flew", "to", "New", "York", "and"] * 20_000))
    assert len(doc.ents) == 20_000


def test_results_do_not_depend_on_batch_or_order(nlp, texts):
    alone = [result(nlp(text)) for text in texts]
    assert [result(doc) for doc in nlp.pipe(texts)] == alone
    assert [result(doc) for doc in nlp.pipe(texts[::-1], batch_size=7)] == alone[::-1]


def test_docs_from_several_vocabs(nlp):
    docs = [spacy.blank("en")(text) for text in (TEXT, "Ann Reed rows.")]
    assert [result(doc) for doc in nlp.pipe(docs)] == [result(nlp(doc.text)) for doc in docs]


def test_threads_share_one_pipeline(nlp, texts):
    expected = [result(nlp(text)) for text in texts]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: result(nlp(text)), texts * 4)) == expected * 4


def test_memory_zones(path, texts):
    nlp, reference = spacy.load(path), spacy.load(path)
    for _ in range(2):
        with nlp.memory_zone():
            found = [result(doc) for doc in nlp.pipe(texts)]
        assert found == [result(doc) for doc in reference.pipe(texts)]


def test_pickle_and_bytes(nlp):
    restored = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert (
        result(pickle.loads(pickle.dumps(nlp))(TEXT)) == result(restored(TEXT)) == result(nlp(TEXT))
    )


@pytest.mark.parametrize("method", [None, "fork", "spawn"])
@pytest.mark.parametrize("config", ["joint", "stack"])
def test_processes_in_a_program_that_never_imports_us(trained, config, method):
    program = f"""
import multiprocessing, spacy
multiprocessing.set_start_method({method!r}, force=True)  # None is the default.
nlp = spacy.load({str(trained(config))!r})
for n_process in (1, 2):
    docs = nlp.pipe([{TEXT!r}] * 4, n_process=n_process, batch_size=1)
    print([(ent.text, ent.label_, ent._.confidence) for doc in docs for ent in doc.ents])
"""
    one, two = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert one == two
    assert "('New York', 'LOC', 0." in one


@pytest.mark.parametrize("names", [["nerstack_joint"], ["nerstack_hmm", "nerstack_stacker"]])
def test_processes_tag_with_what_the_last_update_taught(sample, texts, names):
    nlp = spacy.blank("en")
    for name in names:
        nlp.add_pipe(name)
    first, more = (examples_of(sample[split]) for split in ("dev", "train"))
    nlp.initialize(lambda: first)
    nlp.update(first)
    before = list(map(result, nlp.pipe(texts)))
    nlp.update(more)
    after = list(map(result, nlp.pipe(texts, n_process=2, batch_size=2)))
    assert before != after == list(map(result, nlp.pipe(texts)))


@pytest.mark.heavy
@pytest.mark.exhaustive
def test_it_runs_with_nowhere_to_cache(trained):
    program = (
        f"import spacy; print(spacy.load({str(trained('ner'))!r})('She flew to London.').ents)"
    )
    # Root may write anywhere, so leave Numba only the locator that needs a folder, and name none.
    env = {
        **os.environ,
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "HOME": os.devnull,
    }
    env.pop("NUMBA_CACHE_DIR", None)
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.stdout == "(London,)\n"
    assert "compiling" in done.stderr


def test_starting_spacy_does_not_import_numba():
    program = "import sys, spacy, spacy.cli; spacy.blank('en'); spacy.util.registry.cli.get_all()"
    program += "; print({'numba', 'matplotlib', 'dask', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_bad_model_files_are_refused(nlp, trained):
    foreign = spacy.load(trained("hmm")).pipeline[0][1].to_bytes()
    pipe = nlp.pipeline[-1][1]
    data = pipe.to_bytes()
    flipped = data[:900] + bytes([data[900] ^ 1]) + data[901:]
    newer = data[:8] + bytes([container.FORMAT_VERSION + 1]) + data[9:]
    faults = [(data[:-9], "truncated"), (flipped, "damaged"), (b"", "not a"), (newer, "upgrade")]
    for bad, message in [*faults, (foreign, "it holds a")]:
        with pytest.raises(ValueError, match=message):
            pipe.from_bytes(bad)
    assert pipe.to_bytes() == data


def test_weights_that_do_not_match_are_refused(trained):
    pipe = spacy.load(trained("joint")).get_pipe("nerstack_joint")
    for damage in (
        lambda graph: graph["labels"].append("MORE"),
        lambda graph: graph["pos_labels"].pop(),
        lambda graph: graph["chains"]["entities"].update(
            weights=graph["chains"]["entities"]["weights"][:5]
        ),
        lambda graph: graph["resources"]["corpus_words"]["terms"].clear(),
    ):
        state, _ = container.unpack(pipe.kind, pipe.to_bytes())
        damage(state)
        with pytest.raises(ValueError, match="Cannot load the model"):
            pipe.from_bytes(container.pack(pipe.kind, state))


@pytest.mark.parametrize("factory", ["nerstack_joint", "nerstack_hmm"])
def test_untrained_components_say_what_to_do(factory):
    nlp = spacy.blank("en")
    nlp.add_pipe(factory)
    nlp.initialize()
    with pytest.raises(ValueError, match="has not been trained"):
        nlp(TEXT)
    plain = [Example.from_dict(nlp.make_doc(TEXT), {"entities": []})]
    with pytest.raises(ValueError, match="found no entities"):
        nlp.initialize(lambda: plain)
    nlp.config["training"]["max_epochs"] = -1
    with pytest.raises(ValueError, match="max_epochs"):
        nlp.initialize(lambda: plain)
