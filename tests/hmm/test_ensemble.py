from dataclasses import replace
from itertools import compress

import numpy as np
import pytest

from spacy_nerstack.hmm.annotation import certain_tags
from spacy_nerstack.hmm.ensemble import Ensemble, EnsembleConfig
from spacy_nerstack.hmm.transformation import Transformation, parse_members
from spacy_nerstack.hmm.word_paths import PathConfig, SpeltWords, WordLookups
from spacy_nerstack.sequences.folds import split_folds
from spacy_nerstack.sequences.tagsets import UNTYPED, retag
from spacy_nerstack.storage.ensemble import SavedEnsemble, dump_ensemble, load_ensemble
from tests.hmm.corpora import LABELS, corpus, random_sentences, text

MEMBERS = {
    "plain": Transformation(),
    "patterns": Transformation(triggers=5, word_class="pattern", affix_length=0),
    "positions": Transformation(scheme="positions", backwards=True),
    "each": Transformation(per_label=True),
    "smoothed": Transformation(lexicalised=3, smoothing=1, affix_smoothing=5, sharing=1),
    "shapes": Transformation(rare=1, forget_rare=True, word_class="caseless"),
}
SENTENCE = "Ann/B-PER of/O New/B-LOC York/I-LOC City/I-LOC sang/O well/O to/O Bo/B-PER Li/I-PER"


def named_tags(sentences, **settings):
    batch, gold = corpus(sentences)
    tags, tagset = retag(batch, certain_tags(batch, gold), LABELS, **settings)
    return " ".join(tagset.names[tag] for tag in tags)


def named_votes(ensemble, votes):
    return [
        [member.tagset.names[tag] for tag in own]
        for member, own in zip(ensemble.members, votes, strict=True)
    ]


def test_the_papers_tag_sets():
    assert named_tags([SENTENCE, "so/O"], scheme="positions") == (
        "BE-PER BET B-LOC I-LOC E-LOC AFT O BEF B-PER E-PER O"
    )
    assert named_tags([SENTENCE], focus="PER") == "B-PER O B-XXX I-XXX I-XXX O O O B-PER I-PER"


@pytest.mark.parametrize("scheme", ["iob", "bilou", "positions"])
@pytest.mark.parametrize("rewrite", [None, lambda words, tags: [tag[::-1] for tag in tags]])
def test_every_tag_set_gives_the_entities_back(scheme, rewrite):
    batch, gold = corpus(random_sentences(0, 200))
    tags, tagset = retag(batch, certain_tags(batch, gold), LABELS, scheme=scheme, rewrite=rewrite)
    assert tagset.entities(tags, batch.sentences).tolist() == gold.spans.tolist()


def test_a_tag_for_several_labels_is_untyped():
    batch, gold = corpus([SENTENCE])
    tags, tagset = retag(
        batch, certain_tags(batch, gold), LABELS, rewrite=lambda _, tags: [t[0] for t in tags]
    )
    expected = [[start, end, UNTYPED] for start, end, _ in gold.spans]
    assert tagset.entities(tags, batch.sentences).tolist() == expected


def test_a_rewriting_that_loses_tags_is_refused():
    with pytest.raises(ValueError, match="one string for each word"):
        named_tags([SENTENCE], rewrite=lambda words, tags: tags[1:])


def test_word_patterns_follow_unicode():
    groups = [["Oslo", "Ñu", "Ωμέγα"], ["EU", "ÖBB"], ["J.", "ЖК."], ["in", "żółć"], ["e-mail"]]
    words = [word for group in groups for word in group]
    paths = SpeltWords(words, WordLookups.of(words, {})).paths(PathConfig.of(MEMBERS["patterns"]))
    inside, first = (dict(zip(words, half, strict=True)) for half in paths[:, 2].reshape(2, -1))
    assert [len({inside[word] for word in group}) for group in groups] == [1] * len(groups)
    assert len(set(inside.values())) == len(groups)
    assert [word for word in words if first[word] != inside[word]] == groups[0]


def fit_keeping_all(batch, gold, **settings):
    """Which affixes are rare is judged on all the text, whichever part of it is counted."""
    return Ensemble.fit(EnsembleConfig(MEMBERS, **settings), batch, gold, {}, min_documents=1)


@pytest.mark.parametrize("n_copies", [1, 3])
def test_out_of_fold_votes_equal_those_of_an_ensemble_that_never_saw_the_fold(n_copies):
    sentences = random_sentences(1, 120) * n_copies
    batch, gold = corpus(sentences)
    ensemble = fit_keeping_all(batch, gold)
    votes = ensemble.vote_out_of_fold(batch, gold, 3)
    fold = split_folds(batch, 3)[-1]
    inside, outside = (list(compress(sentences, mask)) for mask in (fold, ~fold))
    naive = fit_keeping_all(*corpus(outside))
    expected = named_votes(naive, naive.vote(corpus(inside)[0]))
    assert named_votes(ensemble, votes[:, fold.repeat(np.diff(batch.sentences))]) == expected
    assert (votes != ensemble.vote(batch)).any()


def test_a_folds_labels_never_reach_its_own_votes():
    batch, gold = corpus(random_sentences(2, 120))
    in_fold = split_folds(batch, 4)[1].repeat(np.diff(batch.sentences))
    elsewhere = gold.spans[~in_fold[gold.spans[:, 0]]]
    before, after = (
        Ensemble.fit(EnsembleConfig(MEMBERS), batch, own, {}).vote_out_of_fold(batch, own, 4)
        for own in (gold, replace(gold, spans=elsewhere))
    )
    assert (before == after)[:, in_fold].all()
    assert (before != after)[:, ~in_fold].any(axis=1).all()


def test_train_share_keeps_the_last_sentences_from_the_members():
    sentences = random_sentences(3, 100)
    batch, gold = corpus(sentences)
    shared = fit_keeping_all(batch, gold, train_share=0.6)
    naive = fit_keeping_all(*corpus(sentences[:60]))
    assert named_votes(shared, shared.vote(batch)) == named_votes(naive, naive.vote(batch))


def test_a_word_list_types_names_that_the_corpus_lacks():
    batch, gold = corpus(["Oslo/B-LOC", "Ann/B-PER", "Bo/B-PER"])
    config = EnsembleConfig({"listed": Transformation(listed=True, affix_length=0)})
    ensemble = Ensemble.fit(config, batch, gold, {"towns": ["oslo", "Lima"]})
    restored = load_ensemble(dump_ensemble(SavedEnsemble.of(ensemble, 0)), 2, config).ensemble
    assert named_votes(restored, restored.vote(text("Lima", "Cy"))) == [["B-LOC", "B-PER"]]


def test_an_unmarked_name_is_not_counted_as_outside_where_its_label_is_not_covered():
    batch, gold = corpus(["in/O Oslo/B-LOC", "in/O Oslo/O Lima/O Ann/B-PER rows/O"])
    batch = replace(batch, docs=batch.sentences)
    gold = replace(gold, covered=np.array([[True, True], [False, True]]))
    assert certain_tags(batch, gold).tolist() == [0, 4, 0, -1, -1, 8, 0]


def test_members_combine_transformations():
    parsed = parse_members(["plain", "both = positions + each"], MEMBERS, spare=MEMBERS)
    assert list(parsed) == ["plain", "both"]
    assert parsed["both"] == Transformation(scheme="positions", backwards=True, per_label=True)
