import numpy as np

from spacy_nerstack.kernels.unicode import spell_out


def text_of(codes):
    return "".join(map(chr, codes))


def test_lower_case_agrees_with_python_whether_a_character_is_new_or_known():
    codes = np.random.default_rng(0).integers(0, 0x20000, 5000)
    words = [letter for letter in map(chr, codes) if letter not in "İς"]
    for _ in range(2):
        letters = spell_out(words)
        assert text_of(letters.codes) == "".join(words)
        assert text_of(letters.lower) == "".join(map(str.lower, words))


def test_each_character_has_one_lower_case_and_one_class():
    letters = spell_out(["İz", "", "ΟΔΟΣ", "ος", "東あア", "e\u03014.🚣\0"])
    assert letters.offsets.tolist() == [0, 2, 2, 6, 8, 11, 17]
    assert text_of(letters.lower[:8]) == "izοδοσοσ"
    assert text_of(letters.classes) == "XxXXXXxxaあアx~d.☺~"
