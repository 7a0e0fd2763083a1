"""brat, PubTator and WebAnno TSV."""

import pytest

TEXT = "Eva Paz saw\nLugo"
BOTH = "[Eva Paz]PER saw \n [Lugo]LOC"
ANN = "T1\tPER 0 7\tEva Paz\nT2\tLOC 12 16\tLugo\n"


def test_a_brat_folder(read_folder):
    others = "R1\tSaw Arg1:T1 Arg2:T2\nE1\tPER:T1\nA1\tSure T1\nN1\tReference T1 Wiki:1\tEva\n"
    others += "#1\tAnnotatorNotes T1\tsure\n*\tEquiv T1 T2\n"
    files = {"a.txt": TEXT, "a.ann": others + ANN, "b.txt": "It rained", "b.ann": ""}
    reading = read_folder(files | {"annotation.conf": "[entities]\n", "c.txt": "Not opened yet."})
    assert reading.shown == f"{BOTH} / It rained"
    assert reading.sources == ["a.ann", "b.ann"]
    assert reading.messages.endswith("c.txt: no .ann file, so the text is not annotated; skipped")


@pytest.mark.parametrize(
    ("text", "ann"),
    [
        ("\ufeff" + TEXT, "T1\tPER 1 8\tEva Paz\nT2\tLOC 13 17\tLugo\n"),
        ("\ufeff" + TEXT, "\ufeff" + ANN.replace("\n", "\r\n")),
        (TEXT.replace("\n", "\r\n"), ANN.replace("12 16", "13 17")),
        (TEXT.replace("\n", "\r\n"), ANN),
        (TEXT, ANN.replace("0 7", "0 3;4 7")),
    ],
)
def test_brat_offsets_as_files_are_really_saved(read_folder, text, ann):
    assert read_folder({"a.txt": text, "a.ann": ann}).shown.replace("\r", "") == BOTH


def test_a_discontinuous_span_is_a_fault_that_spares_its_file(read_folder):
    files = {"a.txt": TEXT, "a.ann": ANN, "b.txt": "left and right arm"}
    reading = read_folder(files | {"b.ann": "\nT1\tPART 0 4;15 18\tleft arm\n"})
    assert reading.shown == f"{BOTH} / ?left and right ?arm"
    assert "b.ann, line 2: span 0 4;15 18 is discontinuous" in reading.messages


def test_brat_files_that_cannot_be_used(read_folder):
    assert read_folder({"A.TXT": TEXT, "A.ANN": ANN}).shown == BOTH
    with pytest.raises(ValueError, match=r"there is no a\.txt"):
        read_folder({"a.ann": ANN})
    with pytest.raises(ValueError, match="Faults are the rule"):
        read_folder({"a.txt": "Quite another text", "a.ann": ANN})
    assert read_folder({"a.txt": "So " + TEXT, "a.ann": ANN}).shown == f"So {BOTH}"


PUBTATOR = (
    "7|t|Zinc | iron\n7|a|No rash\n7\t0\t4\tZinc\tDRUG\tD1\n7\t15\t19\trash\tSIGN\n"
    "7\tCID\tD1\tD2\n\n8|t|Iron\n8|a|\n8\t0\t4\tIron\tDRUG\t\n"
)


@pytest.mark.parametrize(
    "content",
    [PUBTATOR, "\ufeff\n" + PUBTATOR.replace("\n", "\r\n"), PUBTATOR.replace("\n", " \n")],
)
def test_pubtator(read, content):
    reading = read(content)
    assert reading.shown == "[Zinc]DRUG | iron / No [rash]SIGN / [Iron]DRUG"
    assert reading.messages == ""


def test_a_pubtator_mention_that_does_not_fit(read):
    reading = read(PUBTATOR.replace("15\t19", "14\t18"))
    assert "No [rash]SIGN" in reading.shown and "line 4: offsets" in reading.messages
    assert "?No ?rash" in read(PUBTATOR.replace("\trash", "\titch")).shown


def webanno(layers, *rows):
    header = "".join(f"#T_SP={layer}\n" for layer in layers)
    body = "".join((row if row[:1] == "#" else row.replace(" ", "\t")) + "\n" for row in rows)
    return f"#FORMAT=WebAnno TSV 3.3\n{header}\n\n{body}"


POS = "de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue"
NAMED = "de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value"


def test_webanno(read):
    content = webanno(
        [POS, NAMED],
        "#Text=Eva Paz Ana_",
        r"1-1 0-3 Eva NNP *[1] A\_PER[1] ",
        r"1-2 4-7 Paz NNP *[1] A\_PER[1] ",
        r"1-3 8-11 Ana NNP Q5 A\_PER ",
        r"1-4 11-12 \_ SYM _ _ ",
        "",
        "#Text=🎨-Lugo grew",
        "2-1 13-20 🎨-Lugo NN _ _ ",
        "2-1.1 16-20 Lugo _ * LOC ",
        "2-2 21-25 grew VBD * * ",
    )
    for saved in (content, "\ufeff" + content.replace("\t\n", "\r\n")):
        reading = read(saved)
        assert reading.shown == "[Eva Paz]A_PER [Ana]A_PER _ / 🎨- [Lugo]LOC ?grew"
        assert [doc.text for doc in reading.docs] == ["Eva Paz Ana_ ", "🎨-Lugo grew"]
        assert reading.sources == ["data.txt, line 7", "data.txt, line 13"]


def test_stacked_webanno_spans_overlap(read):
    rows = ("1-1 0-4 Lugo ORG[1]|LOC[2]", "1-2 5-7 FC ORG[1]")
    content = webanno(["webanno.custom.Name|kind"], *rows)
    assert read(content, overlap="longest").shown == "[Lugo FC]ORG"


def test_webanno_layers_are_chosen_by_name(read):
    rows = ("1-1 0-4 Zinc metal _", "1-2 5-9 rash _ mild")
    content = webanno(["webanno.custom.Drug|kind", "webanno.custom.Sign|degree"], *rows)
    with pytest.raises(ValueError, match=r"--ner-column Drug\.kind"):
        read(content)
    assert read(content, ner_column="Drug.kind").shown == "[Zinc]metal rash"
    assert read(content, ner_column="sign").shown == "Zinc [rash]mild"
    bare = webanno(["webanno.custom.Drug|", "webanno.custom.Sign|"], *rows)
    assert read(bare.replace("metal", "*").replace("mild", "*")).shown == "[Zinc]Drug [rash]Sign"
