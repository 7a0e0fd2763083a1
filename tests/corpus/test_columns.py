import pytest

PLAIN = "[Inés Vidal]PER paints / [Lugo]LOC grew"
COLUMNS = "Inés NNP B-PER\nVidal NNP I-PER\npaints VBZ O\n\nLugo NNP B-LOC\ngrew VBD O\n"
TABS = COLUMNS.replace(" ", "\t")
CSV = (
    "Sentence #,Word,POS,Tag\nSentence: 1,Inés,NNP,B-PER\n,Vidal,NNP,I-PER\n,paints,VBZ,O\n"
    "Sentence: 2,Lugo,NNP,B-LOC\n,grew,VBD,O\n"
)
TAGS = "NNP NNP VBZ NNP VBD"


def conllu(*rows):
    """From `id form upos misc`."""
    cells = [row.split(" ") if row[:1].isdigit() else None for row in rows]
    return "".join(
        "\t".join([*c[:2], "_", c[2], *"_____", c[3]]) + "\n" if c else row + "\n"
        for row, c in zip(rows, cells, strict=True)
    )


SAVED = {
    "spaces": COLUMNS,
    "tabs": TABS,
    "mixed blanks": COLUMNS.replace(" ", "\t", 1).replace("grew ", "grew    "),
    "crlf": TABS.replace("\n", " \r\n"),
    "doubled cr": CSV.replace("\n", "\r\r\n"),
    "cr": COLUMNS.replace("\n", "\r"),
    "bom": "\ufeff" + COLUMNS,
    "joined with bom": COLUMNS.replace("Lugo", "\ufeffLugo"),
    "no last newline": COLUMNS.strip(),
    "trailing tabs": TABS.replace("\n", "\t\n"),
    "some trailing tabs": TABS.replace("O\n", "O\t\t\n"),
    "comments": "# id = 7\n" + COLUMNS.replace("Lugo", "# from Ana\nLugo"),
    "tab comments": "# a remark\n" + TABS.replace("Lugo", "# id = 8\t\t\nLugo"),
    "short docstart": "-DOCSTART- O\n" + COLUMNS,
    "csv": CSV,
    "semicolons": CSV.replace(",", ";"),
    "empty rows": CSV.replace("\n", "\n,,,\n"),
    "title": "Names, spring batch\n\n" + CSV,
    "header in another language": "Palabra,Clase,Etiqueta\n" + COLUMNS.replace(" ", ","),
    "tsv with header": "token\tpos\tner\n" + TABS,
    "all quoted": "\n".join(f'"{r}"'.replace(" ", '"\t"') * bool(r) for r in COLUMNS.split("\n")),
    "sentence numbers": "1 Inés NNP B-PER\n1 Vidal NNP I-PER\n1 paints VBZ O\n2 Lugo NNP B-LOC\n"
    "2 grew VBD O\n",
    "token numbers": "1 Inés NNP B-PER\n2 Vidal NNP I-PER\n3 paints VBZ O\n1 Lugo NNP B-LOC\n"
    "2 grew VBD O\n",
    "data frame": "".join(f"{i or ''},{row}\n" for i, row in enumerate(CSV.splitlines())),
    "chunks too": COLUMNS.replace("NNP", "NNP B-NP").replace(" O", " B-VP O"),
    "lemmas": "\n".join(row and f"{row.split()[0]} {row}" for row in COLUMNS.split("\n")),
    "tag first": "\n".join(
        " ".join(row.split()[-1:] + row.split()[:-1]) for row in COLUMNS.split("\n")
    ),
    "language prefix": "\n".join(row and f"es:{row}" for row in COLUMNS.split("\n")),
    "named ids": "\n".join(
        row and f"s{i // 4}_{i} {row}" for i, row in enumerate(COLUMNS.split("\n"))
    ),
    "document names": "\n".join(row and f"news {row}" for row in COLUMNS.split("\n")),
    "lined up with tabs": TABS.replace("s\tN", "s\t\tN")
    .replace("o\t", "o\t\t")
    .replace("w\t", "w\t\t"),
    "one stray tab": TABS.replace("grew\t", "grew\t\t"),
    "tsv with header in another language": "Palabra\tClase\tEtiqueta\n" + TABS,
    "comment as wide as a row": "#\tfrom the paper\t\n"
    + TABS.replace("Lugo", "#id\t7\tnews\nLugo"),
    "bare inside tag": COLUMNS.replace("I-PER", "I"),
    "pipes": "Inés|NNP|B-PER Vidal|NNP|I-PER paints|VBZ|O\nLugo|NNP|B-LOC grew|VBD|O\n",
    "pipes, a token a line": COLUMNS.replace(" ", "|"),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_way_a_file_is_saved_does_not_matter(read, way):
    reading = read(SAVED[way])
    assert (reading.shown, reading.tags) == (PLAIN, TAGS)
    assert not reading.docs[0].has_annotation("POS")
    assert reading.docs[0].has_unknown_spaces


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ("to\tO\nLa Paz\tB-LOC\n", "to [La Paz]LOC"),
        ("9\u00a0500 B-SUM\neuros O\n", "[9\u00a0500]SUM euros"),
        ("#Lugo B-LOC\n# O\n\n# O\n5 O\n", "[#Lugo]LOC # / # 5"),
        ('"\tO\nLugo\tB-LOC\n"\tO\n', '" [Lugo]LOC "'),
        ('word,tag\n",",O\n"""",O\nNone,O\nLugo,B-LOC\n', ', " None [Lugo]LOC'),
        ("Lugo|B-LOC ||O a|b|O Vigo|B-LOC\n", "[Lugo]LOC | a|b [Vigo]LOC"),
        ("Ana I-PER\nEva B-PER\nPaz I-PER\nLugo I-LOC\n", "[Ana]PER [Eva Paz]PER [Lugo]LOC"),
        ("Ana 1-PER\nEva B-PER\nPaz E-PER\n", "[Ana]PER [Eva Paz]PER"),
        ("Eva PER-B\nPaz PER-I\nran O\n", "[Eva Paz]PER ran"),
        ("Eva PERSON\nPaz PERSON\nin O\nLugo CITY\n", "[Eva Paz]PERSON in [Lugo]CITY"),
        ("Up B-creative-work\nis O\nLugo -\n", "[Up]creative-work is ?Lugo"),
        ("O,any\nB-DISH,soup\nO,here\n", "any [soup]DISH here"),
        ("#\tpaper\t[May]\t\n1\tEva\tB-PER\t_\n2\t#\tO\t_\n", "[Eva]PER #"),
        (
            "TOKEN\tNE-COARSE-LIT\tNE-FINE-LIT\tMISC\nEva\tB-PER\tO\tEndOfSentence\nran\tO\tO\t_\n",
            "[Eva]PER / ran",
        ),
        ("Eva,PERSON\nran,O\n", "[Eva]PERSON ran"),
        ("A\t0\t1\tO\nrib\t2\t5\tB-Bone\n", "A [rib]Bone"),
        ("Eva -X- _ B-PER\nran -X- _ O\n", "[Eva]PER ran"),
        ("1\tEva\tB-PER\t-\tana\n2\tran\tO\t-\tana\n", "[Eva]PER ran"),
    ],
)
def test_unusual_tokens_and_tag_schemes(read, content, shown):
    reading = read(content)
    assert (reading.shown, reading.messages) == (shown, "")
    assert set(reading.tags.split()) == {"_"}


@pytest.mark.parametrize(
    ("content", "shown", "message"),
    [
        ("Eva B-PER\nran N\nfar O\n", "[Eva]PER ?ran far", "line 2: 'N' is not an entity tag"),
        ("Eva B-PER\nAna B-PER,O\n", "[Eva]PER ?Ana", "line 2: 'B-PER,O' is several tags"),
        ("Eva B-PER\n\nPaz I-PER\n", "[Eva]PER / [Paz]PER", "line 3: I-PER starts an entity"),
        ("Ana B-PER\nEva -\nPaz I-PER\nran O\n", "[Ana]PER ?Eva ?Paz ran", "line 3: I-PER cont"),
        ("Eva\tB-PER\n \tO\nran\tO\n", "[Eva]PER ran", "line 2: empty token dropped"),
        ("Eva B-PER\n  O\nran O\n", "[Eva]PER ran", "line 2: empty token dropped"),
        ("word,tag\nEva,B-PER\nran,\nfar,O\n", "[Eva]PER ?ran far", "line 3: no entity tag"),
        ("Eva B-PER\nran O\nPaz I\n", "[Eva]PER ran ?Paz", "line 3: tag 'I' has no entity type"),
        ("北0 B-LOC\n京1 I-LOC\n大0 O\n", "[北 京]LOC 大", "'北0' read as '北'"),
        ("Eva B-PER\n\n" * 4, " / ".join(["[Eva]PER"] * 4), "--word-list"),
        ("Eva B-PER\nAna B-per\n", "[Eva]PER [Ana]per", "'PER' and 'per' look alike"),
    ],
)
def test_faults_and_repairs_are_reported(read, content, shown, message):
    reading = read(content)
    assert reading.shown == shown
    assert message in reading.messages


@pytest.mark.parametrize(
    ("content", "error", "options", "shown"),
    [
        (
            "Eva N B-PER\nran O\nfar A O\n\nLugo N B-LOC\n",
            "line 2: 2 columns where the file has 3.*--skip-ragged",
            {"skip_ragged": True},
            "[Lugo]LOC",
        ),
        (
            "in O\nLa Paz B-LOC\n\nLugo B-LOC\n",
            "line 2: 3 columns where the file has 2",
            {"skip_ragged": True},
            "[Lugo]LOC",
        ),
        (
            "1\tLugo\tB-ORG\tB-LOC\n2\tFC\tI-ORG\tO\n",
            "line 1: columns 3 and 4.*--ner-column",
            {"ner_column": 4},
            "[Lugo]LOC FC",
        ),
        ("Eva B\nPaz I\nran O\n", "line 1.*no entity type", {"untyped": True}, "[Eva Paz]ENT ran"),
        ("Eva 1\nran 0\n", "line 1.*--tag-names", {"tag_names": ["O", "B-PER"]}, "[Eva]PER ran"),
        (
            "a O\nIrún B-LOC\n".encode("cp1252"),
            "line 2: byte 0xfa.*--encoding",
            {"encoding": "cp1252"},
            "a [Irún]LOC",
        ),
        ("Eva B-PER\n".encode("utf-16-le"), "NUL", {"encoding": "utf-16-le"}, "[Eva]PER"),
        ("Eva NNP\nran VBD\n", "line 1.*--pos-column", {"pos_column": 2}, "?Eva ?ran"),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(read, content, error, options, shown):
    with pytest.raises(ValueError, match=error):
        read(content)
    assert read(content, **options).shown == shown


@pytest.mark.parametrize(
    ("content", "options", "error"),
    [
        ("\n\n", {}, "no sentences found"),
        ("word,tag\n", {}, "no sentences found"),
        ("These files are from March.\n", {}, "line 1: this looks like text without entity tags"),
        ("id,tag\n1,B-PER\n2,O\n", {}, "no column holds tokens"),
        ("s1 B-PER\ns1 I-PER\ns1 O\ns2 O\ns2 B-LOC\n", {}, "no column holds tokens"),
        ("Eva B-PER\nran N\n", {"strict": True}, "line 2: 'N' is not an entity tag"),
        ("Eva B-PER\nran N\nto N\nus O\nall O\n", {}, "line 2.*Faults are the rule"),
        ("Eva B-PER\n\nPaz I-PER\n\nran O\n", {}, "empty rows between tokens"),
        ('word,tag\n",O\nEva,B-PER\n",O\n', {}, "line 2: not valid CSV"),
        (COLUMNS, {"ner_column": "NE"}, "--ner-column is NE.*3 columns and no header"),
        (COLUMNS, {"encoding": "klingon"}, "not an encoding"),
    ],
)
def test_unusable_files_are_refused(read, content, options, error):
    with pytest.raises(ValueError, match=error):
        read(content, **options)


def test_a_title_does_not_hide_the_index_column(read):
    rows = "".join(f"{i}\t{row}\n" for i, row in enumerate(filter(None, TABS.split("\n")), 1))
    assert read("Spring batch\t\t\t\n\n" + rows).shown == PLAIN.replace(" /", "")


def test_numerals_are_not_taken_for_an_index(read):
    assert read("1984 CD B-DATE\n12 CD O\n").shown == "[1984]DATE 12"


def test_untyped_entities_stay_apart(read):
    assert read("Eva I-PER\nLugo I-LOC\n", untyped=True).shown == "[Eva]ENT [Lugo]ENT"


def test_a_file_of_parts_of_speech_alone_has_unknown_entities(read):
    reading = read("la DA\ncasa NC\nes VS\n\n" * 5)
    assert reading.tags.startswith("DA NC VS")
    assert reading.shown.startswith("?la ?casa ?es")


def test_docs_never_cross_a_document_mark(read):
    sentence = "Eva B-PER\nran O\n\n"
    docs = read(sentence * 12 + "-DOCSTART- O\n" + sentence * 3, sentences_per_doc=10).docs
    assert [len(list(doc.sents)) for doc in docs] == [10, 2, 3]


def test_conllu(read):
    rows = ("# newdoc", "1 Fue VERB NE=O", "1.1 él PRON _", "2-3 del _ _", "2 de ADP NE=O")
    rows += ("3 el _ NE=O", "4 Miño PROPN NE=U-LOC|SpaceAfter=No", "5 . punct _")
    reading = read(conllu(*rows))
    assert reading.shown == "Fue de el [Miño]LOC ?."
    assert reading.docs[0].text.strip() == "Fue de el Miño."
    assert [token.pos_ for token in reading.docs[0]] == ["VERB", "ADP", "", "PROPN", ""]
    assert "line 8: 'punct' is not a UD part of speech" in reading.messages


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ("_", "_", "?Eva ?ran"),
        ("name=B-PER", "_", "[Eva]PER ran"),
        ("_", "ner=O", "?Eva ran"),
        ("B-PER", "Entity=O", "[Eva]PER ran"),
        ("BIO=B-PER", "Translit=O|BIO=O", "[Eva]PER ran"),
        ("Chunk=B-NP", "Translit=O", "?Eva ?ran"),
        ("Entity=(e1)", "_", "?Eva ?ran"),
    ],
)
def test_conllu_tokens_without_an_entity_tag(read, first, second, shown):
    assert read(conllu(f"1 Eva PROPN {first}", f"2 ran VERB {second}")).shown == shown


def test_conllu_plus_columns_are_chosen_by_name(read):
    content = "# global.columns = FORM UPOS XPOS MY:NE LEMMA\n#Eva\tPROPN\tNp\tB-PER\te\n"
    content += "ran\tVERB\tV\t*\tr\n"
    assert (read(content).shown, read(content).tags) == ("[#Eva]PER ran", "PROPN VERB")
    fine = read(content, pos_column="XPOS")
    assert fine.tags == "Np V"
    assert not fine.docs[0].has_annotation("POS")


@pytest.mark.parametrize(
    ("tags", "shown"),
    [
        ("O S-ORG O", "a [de el]ORG b"),
        ("B-ORG E-ORG O", "[a de el]ORG b"),
        ("O B-ORG E-ORG", "a [de el b]ORG"),
        ("S-ORG O O", "[a]ORG de el b"),
    ],
)
def test_a_multiword_tokens_tag_goes_to_its_words(read, tags, shown):
    a, whole, b = (f"ner={tag}" for tag in tags.split())
    rows = (f"1 a X {a}", f"2-3 del _ {whole}", "2 de ADP _", "3 el DET _", f"4 b X {b}")
    assert read(conllu(*rows)).shown == shown


def test_two_misc_keys_of_tags_need_a_choice(read):
    content = conllu("1 Lugo PROPN Inner=B-LOC|Outer=B-ORG")
    with pytest.raises(ValueError, match="--ner-column MISC:Outer"):
        read(content)
    assert read(content, ner_column="MISC:Outer").shown == "[Lugo]ORG"
