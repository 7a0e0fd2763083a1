"""`train` without a dev set: every text is learnt, and every score is out of fold."""

import json
import random
import re
import stat

import pytest
import spacy
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_nerstack import train
from spacy_nerstack.cli import app
from spacy_nerstack.tasks.out_of_fold import IN_ENTITY_KEY

pytestmark = pytest.mark.slow


def records(count, **more):
    """Names whose labels are noise, so that only a model that has learnt them can be right."""
    choice = random.Random(count)
    for _ in range(count):
        name = "".join(choice.choices("abcdefghik", k=7)).title()
        yield {"text": f"See {name} now", "label": [[4, 11, choice.choice("AB")]], **more}


def run(folder, texts, *options):
    (folder / "texts.jsonl").write_text("".join(json.dumps(text) + "\n" for text in texts))
    arguments = ["train", str(folder / "texts.jsonl"), "-o", str(folder / "model"), *options]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("model", ["joint", "stack"])
def test_all_is_learnt_and_neither_train_nor_report_scores_learnt_text(tmp_path, model):
    texts = [*records(60), {"text": "Go to Oslo", "label": [[6, 10, "RARE"]]}]
    printed = run(tmp_path, texts, "--model", model)
    f1 = float(re.search(r"F1 is ([\d.]+) on 61 entities, out of fold", printed)[1])
    assert 25 < f1 < 70 and "Too few examples to judge, under 10 each: RARE." in printed
    assert "With half the texts F1 was" in printed
    nlp = spacy.load(tmp_path / "model/model-best")
    assert round(100 * nlp.meta["performance"]["ents_f"], 1) == f1
    if model == "joint":
        found = [[ent.label_ for ent in nlp(text["text"]).ents] for text in texts[:60]]
        assert found == [[text["label"][0][2]] for text in texts[:60]]

    page = tmp_path / "report.html"
    report = CliRunner().invoke(app, ["report", str(tmp_path / "model"), "-o", str(page)])
    assert f"(F1 {f1})" in report.stdout and "other folds" in page.read_text("utf-8")
    file = tmp_path / "model/predictions.spacy"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    docs = list(DocBin(store_user_data=True).from_disk(file).get_docs(nlp.vocab))
    assert all(doc.user_data[IN_ENTITY_KEY][1] > 0.8 for doc in docs[:60])
    assert all(doc.user_data[IN_ENTITY_KEY][2] < 0.2 for doc in docs[:60])


def test_suggested_texts_are_learnt_but_not_scored(tmp_path):
    chosen = list(records(20, meta={"nerstack_suggested": "0"}))
    printed = run(tmp_path, [*records(30), *chosen], "--model", "hmm")
    assert "50 entities (" in printed and "on 30 entities" in printed
    assert "not representative" not in printed
    assert "not representative" in run(tmp_path, [*records(3), *chosen], "--model", "hmm")


def test_a_share_that_is_asked_for_is_held_out(tmp_path):
    run(tmp_path, records(30), "--model", "hmm")
    printed = run(tmp_path, records(30), "--model", "hmm", "--dev-share", "0.2")
    assert "Train: 24 Docs" in printed and "Overlap: 0 of 6" in printed
    assert not (tmp_path / "model/predictions.spacy").exists()


def test_the_tokens_that_learn_best_are_chosen_though_others_reach_more():
    # A label is the parity of an id's three pieces, which no feature of two pieces can tell.
    choice, pairs = random.Random(0), [("at a1c0 end", [(3, 6, "EVEN")])]
    for number in range(90):
        bits = [choice.randrange(2) for _ in range(3)]
        word = "".join(pair[bit] for pair, bit in zip(("ab", "12", "cd"), bits, strict=True))
        pairs.append((f"at {word} in {number}", [(3, 6, "ODD" if sum(bits) % 2 else "EVEN")]))
    lines = []
    nlp = train(pairs, model="hmm", show=lines.append)
    assert len(nlp("at a1c end")) == 3 and "held-out F1" in lines[0]


def test_names_after_an_elision_are_found_in_raw_text(tmp_path):
    lands = [
        "Espagne",
        "Italie",
        "Allemagne",
        "Autriche",
        "Irlande",
        "Inde",
        "Iran",
        "Ukraine",
        "Angola",
        "Estonie",
    ]
    rows = (
        f"Il O\n{verb} O\nl' O\n{land} B-LOC\n. O\n" for land in lands for verb in ("aime", "a")
    )
    (tmp_path / "french.conll").write_text("\n".join(rows))
    train(tmp_path / "french.conll", tmp_path / "model", show=lambda line: None)
    nlp = spacy.load(tmp_path / "model/model-best")
    for apostrophe in "'’":
        assert [ent.text for ent in nlp(f"Il aime l{apostrophe}Espagne.").ents] == ["Espagne"]
    assert len(nlp("O'Brien")) == 1
