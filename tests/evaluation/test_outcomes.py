import numpy as np
import pytest
import spacy
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc
from spacy.training import Example

from spacy_nerstack.doc_io.gold import COVERAGE_KEY
from spacy_nerstack.evaluation import metrics
from spacy_nerstack.evaluation.outcome import Entity
from spacy_nerstack.tasks.outcomes import GoldCorpus, evaluate


def ruler():
    nlp = spacy.blank("en")
    patterns = {"a": "A", "b b": "B", "b c": "A", "d": "C"}
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": label, "pattern": pattern} for pattern, label in patterns.items()]
    )
    tagger = nlp.add_pipe("attribute_ruler")
    tagger.add([[{}]], {"TAG": "x"})
    tagger.add([[{"ORTH": "a"}]], {"TAG": "y"})
    return nlp


def random_docs(seed):
    random, vocab = np.random.default_rng(seed), spacy.blank("xx").vocab
    for length in random.integers(1, 15, 60).tolist():
        tags = []
        while len(tags) < length:
            choices = [["O"], ["O"], [None], ["B-A"], ["B-B", "I-B"], ["B-A", "I-A"]]
            tags += choices[random.integers(len(choices))]
        yield Doc(
            vocab,
            words=random.choice(list("abbcd."), length).tolist(),
            ents=tags[:length],
            tags=random.choice(["x", "y", ""], length).tolist(),
        )


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_spacys_on_partly_annotated_docs(seed):
    nlp, gold = ruler(), list(random_docs(seed))
    outcome = evaluate(nlp, gold)
    examples = [Example(nlp(Doc(nlp.vocab, [t.text for t in doc])), doc) for doc in gold]
    wanted = get_ner_prf(examples)
    assert wanted["ents_f"] > 0
    assert metrics.phrase_scores(outcome)[:3] == pytest.approx([wanted[f"ents_{m}"] for m in "prf"])
    for label, scores in metrics.label_scores(outcome).items():
        assert scores[:3] == pytest.approx([wanted["ents_per_type"][label][m] for m in "prf"])
    accuracy = metrics.tag_scores(outcome.gold_pos, outcome.predicted_pos).accuracy
    assert accuracy == pytest.approx(Scorer.score_token_attr(examples, "tag")["tag_acc"])


def test_merged_tokens_change_no_entity():
    nlp, gold = ruler(), list(random_docs(0))
    plain = evaluate(nlp, gold)
    nlp.add_pipe("merge_entities")
    assert evaluate(nlp, gold).predicted == plain.predicted


def test_uncovered_labels_and_whitespace_are_left_out():
    nlp = ruler()
    doc = Doc(nlp.vocab, ["\n", "a", "d"], ents=["O", "B-A", "O"])
    assert evaluate(nlp, [doc]).predicted == [Entity(0, 1, "A"), Entity(1, 2, "C")]
    doc.user_data[COVERAGE_KEY] = ["A"]
    assert evaluate(nlp, [Doc(nlp.vocab), doc]).predicted == [Entity(0, 1, "A")]


def test_the_pipeline_sees_only_tokens_and_sentences():
    nlp = spacy.blank("en")
    gold = Doc(
        spacy.blank("xx").vocab,
        words=["New York", "!", "Yes"],
        spaces=[False, True, False],
        sent_starts=[True, False, True],
        ents=["B-LOC", "O", "O"],
        pos=["PROPN", "PUNCT", "INTJ"],
    )
    (doc,) = GoldCorpus([gold]).unannotated(nlp)
    assert [sentence.text for sentence in doc.sents] == ["New York!", "Yes"]
    assert not doc.has_annotation("ENT_IOB") and not doc.has_annotation("POS")
    outcome = evaluate(nlp, [gold])
    assert (outcome.gold, outcome.predicted, outcome.gold_pos) == ([Entity(0, 1, "LOC")], [], [])
