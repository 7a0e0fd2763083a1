"""The saved tokenizer reaches the annotation, and every score counts every gold span."""

import json
import os
import random
from pathlib import Path

import pytest
import spacy
from spacy.cli.evaluate import evaluate as spacy_evaluate
from spacy.cli.train import train as spacy_train
from spacy.tokens import Doc, DocBin
from typer.testing import CliRunner

from spacy_nerstack import ReadOptions, evaluate, read_gold, train
from spacy_nerstack.cli import app
from spacy_nerstack.doc_io.gold import UNPLACED_KEY
from spacy_nerstack.doc_io.retokenizing import retokenize
from spacy_nerstack.doc_io.scoring import UnreachableSpansWarning
from spacy_nerstack.doc_io.sources import source_of
from spacy_nerstack.doc_io.tokenizers import FINE_TOKENIZER, FineTokenizer
from spacy_nerstack.evaluation.metrics import phrase_scores
from tests.conftest import ROOT, SPLITS, gold_spans, hold_out

pytestmark = pytest.mark.slow

MORE_INPUTS = os.environ.get("NERSTACK_MORE_INPUTS")
NAMES = ["Ana", "Bo", "Cyd", "Dara", "Eli"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, marked_texts):
    """Each text is (before, entity, after), or longer with an entity at each odd place."""
    lines = []
    for parts in marked_texts:
        ends = [len("".join(parts[: i + 1])) for i in range(len(parts))]
        spans = [[ends[i - 1], ends[i], "X"] for i in range(1, len(parts), 2)]
        lines.append(json.dumps({"text": "".join(parts), "label": spans}) + "\n")
    Path(name).write_text("".join(lines))
    return name


def forms(name="forms.jsonl", n=40):
    """One span of each two lies inside a token of spaCy's."""
    parts = [("Ask ", NAMES[i % 5], " about case:", str(100 + i), " today") for i in range(n)]
    return write(name, parts)


def fine_pipeline():
    return spacy.blank("en", config={"nlp": {"tokenizer": {"@tokenizers": FINE_TOKENIZER}}})


def found(nlp, text):
    return [ent.text for ent in nlp(text).ents]


def test_the_fine_tokenizer_is_chosen_only_where_it_reaches_more():
    lines = []
    nlp = train(forms(), lang="en", model="hmm", show=lines.append)
    assert found(nlp, "Ask Bo about case:105 today") == ["Bo", "105"]
    assert "Tokenizer: fine" in lines[0] and "40 of the 80" in lines[0]
    slip = [("Ask ", "An", "a now")] + [(f"Ask {i} ", NAMES[i % 5], " now") for i in range(20)]
    for files in (write("plain.jsonl", slip), SPLITS["dev"]):
        assert not isinstance(train(files, lang="en", model="hmm").tokenizer, FineTokenizer)


def test_spans_that_cut_a_token_are_misses_in_every_score():
    command = ["train", forms(), "--dev", forms("dev.jsonl", 10), "-o", "out", "--lang", "en"]
    result = CliRunner().invoke(app, [*command, "--model", "hmm", "--tokenizer", "language"])
    assert result.exit_code == 0, result.output
    assert "10 of 20 gold spans" in result.stdout
    nlp = spacy.load("out/model-best")
    n_found = sum(
        len(nlp(f"Ask {NAMES[i % 5]} about case:{100 + i} today").ents) for i in range(10)
    )
    f1 = 2 * 10 / (20 + n_found)
    assert result.stdout.split("All")[-1].split()[1:4] == ["50.0", f"{100 * f1:.1f}", "20"]
    assert nlp.meta["performance"]["ents_f"] == pytest.approx(f1)
    assert nlp.meta["performance"]["ents_unreachable"] == 10
    with pytest.warns(UnreachableSpansWarning, match="10 of 20"):
        assert spacy_evaluate("out/model-best", Path("out/dev.spacy"))["ents_r"] == 0.5

    train("forms.jsonl", "fine", lang="en", model="hmm")
    models = ["out/model-best", "fine/model-best"]
    printed = CliRunner().invoke(app, ["report", *models, "dev.jsonl"])
    assert f"out: F1 {100 * f1:.2f}\nfine: F1 100.00\n" in printed.stdout
    for text in (printed.stderr, Path("report.html").read_text("utf-8")):
        assert "out: 10 of 20 gold spans cut" in text and "fine: 10 of 20" not in text


def test_a_part_of_a_token_is_not_the_token():
    gold = read_gold(write("a.jsonl", [("See ", "A12", " now")]), spacy.blank("en"))
    for pattern, n_correct in (("A", 0), ("A12", 1)):
        nlp = fine_pipeline()
        nlp.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": pattern}])
        assert phrase_scores(evaluate(nlp, gold))[3:] == (n_correct, 1, 1)


@pytest.mark.parametrize("overlap", ["unknown", "longest"])
def test_overlapping_spans_all_count(overlap):
    spans = [[0, 13, "ORG"], [8, 13, "LOC"], [14, 15, "A"], [16, 17, "A"]]
    Path("a.jsonl").write_text(json.dumps({"text": "Bank of Spain a b", "label": spans}))
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Spain"}])
    outcome = evaluate(nlp, read_gold("a.jsonl", nlp, ReadOptions(overlap=overlap)))
    assert (*phrase_scores(outcome)[3:], outcome.n_unreachable) == (1, 1, 4, 1)


def test_spans_survive_other_tokens_and_cutting():
    parts = [part for i in range(30) for part in (" now. Ask ", "Ana", " on no:", str(i))]
    (coarse,) = read_gold(write("a.jsonl", [parts]), spacy.blank("en"), notify=[].append)
    fine = retokenize(coarse, fine_pipeline().make_doc(coarse.text))
    assert (len(coarse.user_data[UNPLACED_KEY]), len(fine.ents)) == (30, 60)
    assert gold_spans(retokenize(fine, spacy.blank("en")(fine.text))) == gold_spans(coarse)
    kept, held, _ = hold_out([[coarse]], 0.2, seed=0)
    texts = [doc.text[a:b] for doc in kept + held for a, b, _ in doc.user_data[UNPLACED_KEY]]
    assert held and sorted(map(int, texts)) == list(range(30))


def test_plain_spacy_train_reads_stored_text_with_its_own_tokenizer():
    assert CliRunner().invoke(app, ["convert", forms(), "a.spacy", "--lang", "en"]).exit_code == 0
    settings = {"paths.train": "a.spacy", "paths.dev": "a.spacy", "nlp.lang": "en"}
    settings["nlp.tokenizer"] = {"@tokenizers": FINE_TOKENIZER}
    spacy_train(ROOT / "configs/hmm.cfg", "out", overrides=settings)
    assert spacy.load("out/model-best").meta["performance"]["ents_f"] == 1


@spacy.registry.callbacks("tests.split_at_colons")
def split_at_colons():
    def change(nlp):
        nlp.tokenizer.infix_finditer = spacy.util.compile_infix_regex([":"]).finditer

    return change


@spacy.registry.tokenizers("tests.at_spaces")
def at_spaces():
    return lambda nlp: spacy.tokenizer.Tokenizer(nlp.vocab)


def test_a_users_own_tokenizer_reads_the_data_and_stays():
    overrides = {"initialize.before_init": {"@callbacks": "tests.split_at_colons"}}
    nlp = train(
        forms(), lang="en", model="hmm", overrides=overrides, options=ReadOptions(strict=True)
    )
    assert not isinstance(nlp.tokenizer, FineTokenizer)
    assert found(nlp, "Ask Bo about case:105 today") == ["Bo", "105"]
    overrides = {"nlp.tokenizer": {"@tokenizers": "tests.at_spaces"}}
    nlp = train(forms(), lang="en", model="hmm", overrides=overrides)
    assert len(nlp("a-1")) == 1 and nlp.meta["performance"]["ents_r"] == 0.5


def test_a_sourced_component_keeps_the_tokens_that_it_knows():
    source = spacy.blank("en")
    source.add_pipe("sentencizer")
    source.to_disk("source")
    overrides = {
        "nlp.pipeline": ["sentencizer", "nerstack_hmm"],
        "components.sentencizer": {"source": "source"},
    }
    nlp = train(forms(), lang="en", model="hmm", overrides=overrides)
    assert not isinstance(nlp.tokenizer, FineTokenizer)


@pytest.mark.parametrize("lang", [None, "zh"])
@pytest.mark.parametrize("by_word", [False, True])
def test_columns_of_a_script_without_spaces(lang, by_word):
    rows = []
    for name in ("王明", "李华", "张伟", "陈静") * 5:
        for word, label in ((name, "PER"), ("昨天", ""), ("到了", ""), ("上海", "LOC"), ("。", "")):
            for i, token in enumerate([word] if by_word else word):
                rows.append(f"{token} {'BI'[i] + '-' + label if label else 'O'}\n")
        rows.append("\n")
    Path("a.conll").write_text("".join(rows), "utf-8")
    nlp = train("a.conll", lang=lang, model="hmm")
    assert found(nlp, "李华昨天到了上海。") == ["李华", "上海"]
    assert phrase_scores(evaluate(nlp, read_gold("a.conll", nlp))).f1 == 1


def test_a_tokenizer_that_drops_whitespace_is_scored_by_its_words():
    gold = read_gold(write("a.jsonl", [("Ask  \n ", "Ana", " now")]), spacy.blank("en"))
    nlp = spacy.blank("en")
    nlp.tokenizer = lambda text: Doc(nlp.vocab, text.split())
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": "Ana"}])
    assert phrase_scores(evaluate(nlp, gold)).f1 == 1


def test_a_list_of_names_is_refused_but_fields_are_not(capsys):
    with pytest.raises(ValueError, match="--word-list"):
        train(write("names.jsonl", [("", name, "") for name in NAMES]))
    train(write("fields.jsonl", [("", name, " ", "1999", "") for name in NAMES]), model="hmm")
    assert "no token of the training files is outside" in capsys.readouterr().err


@pytest.mark.skipif(not MORE_INPUTS, reason="NERSTACK_MORE_INPUTS is not set")
def test_reported_training_files():
    folder = Path(MORE_INPUTS, "training")
    assert found(train(folder / "characters.conll"), "何远住在青川。") == ["何远", "青川"]
    with pytest.raises(ValueError, match="--word-list"):
        train(folder / "names_only.jsonl")


def test_the_fine_tokenizer_is_chosen_where_the_languages_spells_out_numbers():
    def texts(name, middle):
        return write(
            name, [("何远在", f"{middle(i)}年", f"住在青{'川山河'[i % 3]}。") for i in range(30)]
        )

    digits, characters = texts("a.jsonl", lambda i: 1990 + i), texts("b.jsonl", lambda i: "今" * i)
    assert isinstance(train(digits, lang="zh", model="hmm").tokenizer, FineTokenizer)
    assert not isinstance(train(characters, lang="zh", model="hmm").tokenizer, FineTokenizer)


def test_a_part_of_a_document_keeps_its_weight_and_its_lines():
    Path("a.conll").write_text(
        "".join(f"{name} B-PER\nran O\n{n} O\n\n" for n, name in enumerate(NAMES * 8))
    )
    (doc,) = read_gold("a.conll", spacy.blank("en"), ReadOptions(sentences_per_doc=40))
    doc.user_data.update({"nerstack_weight": 2.5, "mine": "kept"})
    kept, held, _ = hold_out([[doc]], 0.25, 0)
    assert kept and held
    for part in kept + held:
        assert (part.user_data["nerstack_weight"], part.user_data["mine"]) == (2.5, "kept")
        for token in list(part)[2::3]:
            assert source_of(part, token.idx).number == 1 + 4 * int(token.text)


def chinese_words(name, seed, *, as_raw_text=False):
    choice, vocab, docs = random.Random(seed), spacy.blank("xx").vocab, []
    for _ in range(60):
        words = [
            choice.choice(["我们", "他们"]),
            "去",
            choice.choice(["北京", "上海", "广州"]),
            "开会",
        ]
        docs.append(Doc(vocab, words, [False] * 4, ents=["O", "O", "B-LOC", "O"]))
        docs[-1].user_data.update({"nerstack_unplaced": []} if as_raw_text else {})
    DocBin(docs=docs, store_user_data=True).to_disk(name)
    return name


@pytest.mark.parametrize("config", ["joint", "ner", "stack"])
def test_gold_tokens_stay_where_the_pipelines_would_lose_the_annotation(config):
    paths = {"paths.train": chinese_words("a.spacy", 0), "paths.dev": chinese_words("b.spacy", 1)}
    with pytest.warns(UserWarning, match="cuts 60 of 60 gold spans, so the gold tokens are used"):
        spacy_train(ROOT / f"configs/{config}.cfg", "out", overrides={"nlp.lang": "xx", **paths})
        nlp = spacy.load("out/model-best")
        assert phrase_scores(evaluate(nlp, read_gold("b.spacy", nlp))).f1 == 1
    assert nlp.meta["performance"]["ents_f"] == 1
    assert [ent.text for ent in nlp(Doc(nlp.vocab, ["我们", "去", "上海", "开会"])).ents] == [
        "上海"
    ]


def test_raw_text_that_the_tokenizer_cannot_cut_is_refused_for_that_cause():
    path = chinese_words("a.spacy", 0, as_raw_text=True)
    with pytest.raises(ValueError, match=r"60 of the 60 spans.*inside a token.*FineTokenizer"):
        spacy_train(ROOT / "configs/joint.cfg", overrides={"paths.train": path, "paths.dev": path})
