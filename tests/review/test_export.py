import gzip
import re

import folia.main
import pytest
from review.utils import (
    NAME,
    TEXT,
    correct_word,
    find_word,
    get_text,
    join_word,
    list_reviewed,
    list_words,
    split_word,
)

import postil
from postil import Analysis, InputError

FILE_NAMES = {
    "tsv": "a.tsv",
    "csv": "a.csv",
    "xlsx": "a.xlsx",
    "vertical": "a.vrt",
    "conllu": "a.conllu",
    "jsonl": "a.jsonl",
    "tei": "a.tei.xml",
    "cora": "a.cora.xml",
    "folia": "a.folia.xml",
}
FIXED_TOKEN_FORMATS = ("xlsx", "cora", "folia")
TEI = '<TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body>{}</body></text></TEI>'
CONLLU = """# text = di barobaret zem do lo.
1	di	_	_	_	_	2	det	2:det	_
2	barobaret	_	_	_	_	0	root	0:root	Note=x
3-4	zem	_	_	_	_	_	_	_	_
3	ze	_	_	_	_	6	occurrence	6:occurrence	_
4	dem	_	_	_	_	6	det	4.1:det	_
4.1	_	_	_	_	_	_	_	2:conj	_
5	do	_	_	_	_	6	goeswith	6:goeswith	_
6	lo	_	_	_	_	2	obl	2:obl	SpaceAfter=No
7	.	_	_	_	_	2	punct	2:punct	_

"""


def read_tokens(path):
    return [token for sentence in postil.read(path) for token in sentence]


def export_text(review):
    return review.download().content.decode()


def write_converted(tmp_path, format):
    (tmp_path / "plain.txt").write_text(TEXT, "utf-8")
    postil.read(tmp_path / "plain.txt").write(tmp_path / FILE_NAMES[format])
    return FILE_NAMES[format]


def strip_labels(markup):
    return re.sub(r' (lemma|pos|msd|resp)="[^"]*"', "", markup)


@pytest.mark.parametrize("format", FILE_NAMES)
@pytest.mark.parametrize("is_source_format", [True, False])
def test_export_writes_label_source_in_every_format(
    open_review, tmp_path, format, is_source_format
):
    review = (
        open_review(write_converted(tmp_path, format))
        if is_source_format
        else open_review("a.txt", TEXT)
    )
    correct_word(review, "baro")
    review.decide(find_word(review, "kunir").seen)
    name = f"out-{FILE_NAMES[format]}"
    assert review.export(tmp_path / name) == []
    tokens = read_tokens(tmp_path / name)
    assert [(t.form, t.label_source) for t in tokens] == [
        (w.form, w.status) for w in list_words(review)
    ]
    assert tokens[1].lemma == "Baro"
    assert list_reviewed(open_review(name)) == [("baro", "Baro"), ("kunir", "kuno")]
    if format == "folia":
        folia.main.Document(file=str(tmp_path / name))


@pytest.mark.parametrize("format", FILE_NAMES)
def test_export_applies_token_edits_in_every_format(open_review, tmp_path, format):
    review = open_review(write_converted(tmp_path, format))
    split_word(review, "kunir", 3)
    correct_word(review, "ir")
    join_word(review, "lanto")
    correct_word(review, "lantomoret", NAME._replace(lemma="Lant"))
    warnings = review.export(output := tmp_path / f"out-{FILE_NAMES[format]}")
    lemmas = {token.form: token.lemma for token in read_tokens(output)}
    if format in FIXED_TOKEN_FORMATS:
        assert lemmas["kunir"].endswith("+Baro")
        assert lemmas["lanto"] == lemmas["moret"] == "Lant"
        assert "kun | ir, lantomoret" in warnings[0]
        review.export(output := tmp_path / "out.tsv")
    else:
        assert (lemmas["ir"], lemmas["lantomoret"], warnings) == ("Baro", "Lant", [])
    assert " ".join(token.form for token in read_tokens(output)) == get_text(review)


@pytest.mark.filterwarnings("ignore:.*Foreign passages")
def test_tei_export_keeps_markup_bytes(open_review):
    source = TEI.format(
        "<p><hi>D</hi>ibaro <!-- so --> ba-<lb break='no'/>ret<note>di kuno</note> zem do <pb/>lo."
        "</p><p>di <foreign>et cetera</foreign> <hi>ba</hi>ro<hi>sal</hi></p>"
    )
    review = open_review("a.xml", source)
    split_word(review, "Dibaro", 2)
    join_word(review, "do")
    correct_word(review, "dolo", NAME._replace(lemma='<&">'))
    split_word(review, "barosal", 3)
    with pytest.raises(InputError, match="takes no labels"):
        review.decide(find_word(review, "cetera").seen)
    _, content, warnings = review.download()
    result = content.decode()
    assert re.sub(r"</?(w|pc)\b[^>]*>", "", result) == source
    assert '<w join="right"><hi>D</hi>i</w><w>baro</w>' in strip_labels(result)
    assert re.search(r'"I">do</w> <pb/><w [^>]*"F">lo</w>', strip_labels(result))
    assert result.count('lemma="&lt;&amp;&quot;&gt;"') == 2
    assert "(bar | osal)" in warnings[0]


def test_tei_export_handles_join_that_moves_sentence_end(open_review, tmp_path):
    review = open_review("a.xml", TEI.format("<p>di baro. Di kuno<note>ze dolo</note> baret.</p>"))
    join_word(review, "baro")
    correct_word(review, "dolo")
    assert review.export(output := tmp_path / "out.xml") == []
    assert [token.form for token in read_tokens(output) if token.lemma == "Baro"] == ["dolo"]


def test_export_after_split_and_rejoin_is_unchanged(open_review):
    review = open_review("a.xml", TEI.format("<p>di baro baret</p>"))
    before = export_text(review)
    split_word(review, "baro", 2)
    join_word(review, "ba")
    assert export_text(review) == before


def test_conllu_export_after_join_is_a_tree(open_review):
    rows = [("di", 3), ("baro", 0), ("baret", 2)]
    lines = (
        f"{n}\t{form}\t_\t_\t_\t_\t{head}\tx\t_\t_\n" for n, (form, head) in enumerate(rows, 1)
    )
    review = open_review("a.conllu", "".join(lines))
    join_word(review, "di")
    assert [line.split("\t")[6] for line in export_text(review).splitlines()] == ["0", "1"]


def test_tei_export_keeps_source_tokens_and_labels(open_review):
    source_word = "<w xml:id='a' lemma='mine' pos='X' msd='Y' resp='#me'>di</w>"
    review = open_review("a.xml", TEI.format(f'<p>{source_word} <w n="2" resp="#me">baro.</w></p>'))
    split_word(review, "baro.", 4)
    correct_word(review, "baro")
    result = export_text(review)
    assert source_word in result
    assert '<w n="2" join="right">baro</w><pc>.</pc>' in strip_labels(result)
    assert 'resp="#me urn:postil:reviewer"' in result


def test_overwrite_removes_reviewer_mark(open_review, tmp_path, toy_model):
    review = open_review("a.xml", TEI.format("<p>di baro baret</p>"))
    correct_word(review, "baro")
    review.export(output := tmp_path / "out.xml")
    postil.load(toy_model).annotate(postil.read(output), overwrite=True).write(output)
    assert "urn:postil:reviewer" not in output.read_text("utf-8")


def test_table_export_keeps_custom_cells_and_line_ends(open_review):
    review = open_review("a.csv", '\ufeffverse;form;note\r\n1;dibaro;"a;b"\r\n2;ba;x\r\n2;ret;y')
    split_word(review, "dibaro", 2)
    join_word(review, "ba")
    rows = [re.sub(r"(;[^;]*){4}$", "", row) for row in export_text(review).split("\r\n")]
    assert rows == ["\ufeffverse;form;note", '1;di;"a;b"', '1;baro;"a;b"', "2;baret;x y"]


def test_conllu_export_renumbers_ids_and_heads(open_review):
    review = open_review("a.conllu", CONLLU)
    split_word(review, "barobaret", 4)
    join_word(review, "do")
    with pytest.raises(InputError, match="Give each part a form"):
        correct_word(review, "zem", NAME, NAME, NAME)
    correct_word(review, "di", NAME._replace(form="d"), NAME._replace(form="i"))
    comment, *lines = export_text(review).strip().split("\n")
    rows = [line.split("\t") for line in lines]
    assert comment == "# text = di barobaret zem dolo."
    assert [" ".join(row[:2] + row[6:9]) for row in rows] == [
        "1-2 di _ _ _",
        "1 d 3 det 3:det",
        "2 i 1 dep 1:dep",
        "3 baro 0 root 0:root",
        "4 baret 3 dep 3:dep",
        "5-6 zem _ _ _",
        "5 ze 7 occurrence 7:occurrence",
        "6 dem 7 det 6.1:det",
        "6.1 _ _ _ 3:conj",
        "7 dolo 3 obl 3:obl",
        "8 . 3 punct 3:punct",
    ]
    assert rows[1][2:5] == ["Baro", "_", "NAME.Sg"]
    assert rows[3][9].startswith("Note=x|SpaceAfter=No")


def test_conllu_export_replaces_corrected_xpos(open_review):
    review = open_review("a.conllu", "1\tbaro\tbaro\tNOUN\tN.Sg\t_\t_\t_\t_\t_\n\n")
    correct_word(review, "baro")
    assert export_text(review).split("\t")[2:5] == ["Baro", "NOUN", "NAME.Sg"]


def test_tei_export_with_ud_model_corrects_pos_and_msd(open_review, tmp_path, toy_corpus):
    table = (toy_corpus / "dev.tsv").read_text("utf-8").replace("pos\tmorph", "upos\tfeats", 1)
    (tmp_path / "ud.tsv").write_text(table, "utf-8")
    postil.train(tmp_path / "ud.tsv", output=tmp_path / "ud.postil", recipe="hmm", quiet=True)
    source = TEI.format('<p><w>di</w> <w lemma="baren" pos="V" msd="Pl">baro</w></p>')
    review = open_review("a.xml", source, model=tmp_path / "ud.postil")
    assert find_word(review, "baro").analyses == (Analysis(upos="V", feats="Pl", lemma="baren"),)
    correct_word(review, "baro", Analysis(upos="PROPN", feats="Sg", lemma="Baro"))
    assert '<w lemma="Baro" pos="PROPN" msd="Sg" resp="urn:postil:reviewer">' in export_text(review)
    with pytest.raises(postil.ModelError, match="The project has upos, feats, lemma"):
        open_review("a.xml")


def test_export_omits_group_of_corrected_lemma(open_review, tmp_path):
    review = open_review("a.xml", TEI.format("<p>di baro baret ze. di kuno moret ze.</p>"))
    with review.project.begin_write() as db:  # The toy language has no words to link.
        db.execute("UPDATE words SET link = 'w' || (place / 5) WHERE place % 5 IN (2, 3)")
    correct_word(review, "moret")
    review.export(output := tmp_path / "out.xml")
    assert [token.form for token in read_tokens(output) if token.group] == ["baret", "ze"]


def test_cora_token_parts_cannot_be_changed(open_review):
    mods = '<mod id="m1" utf="ze"/><mod id="m2" utf="m"/>'
    source = f'<text><layoutinfo/><token><dipl utf="zem"/>{mods}</token></text>'
    review = open_review("a.cora.xml", source)
    with pytest.raises(InputError, match="into 2 words"):
        correct_word(review, "zem")
    with pytest.raises(InputError, match="fixes the boundaries"):
        split_word(review, "zem", 2)
    correct_word(review, "zem", Analysis("PREP", "--", lemma="ze"), NAME)
    assert re.search('utf="m"><pos tag="NAME"/>.*"reviewed"', export_text(review))


def test_export_updates_source_confidences(open_review, tmp_path, toy_model):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    tagged = postil.load(toy_model).annotate(postil.read(tmp_path / "a.txt"), confidence=True)
    tagged.write(tmp_path / "a.tsv.gz")
    review = open_review("a.tsv.gz")
    assert {word.status for word in list_words(review)} == {"predicted"}
    correct_word(review, "baro")
    review.export(output := tmp_path / "out.tsv.gz")
    row = gzip.decompress(output.read_bytes()).decode().split("\n")[2]
    assert row == "baro\tNAME\tSg\tBaro\t1.0000\t1.0000\t1.0000\tgiven\treviewed"


def test_export_resolves_entities_from_adjacent_dtd(open_review, tmp_path):
    (tmp_path / "entities.dtd").write_text('<!ENTITY ro "ro">')
    review = open_review(
        "a.xml", '<!DOCTYPE TEI SYSTEM "entities.dtd">' + TEI.format("<p>diba&ro; ze</p>")
    )
    split_word(review, "dibaro", 2)
    assert '<w join="right">di</w><w>ba&ro;</w>' in strip_labels(export_text(review))


def test_cli_exports_without_web_extra(open_review, tmp_path, run_postil):
    correct_word(open_review("a.txt", TEXT), "baro")
    output, without = tmp_path / "out.conllu", ["fastapi"]
    assert run_postil("review", tmp_path / "a.txt", "-o", output, without=without).returncode == 0
    assert read_tokens(output)[1].lemma == "Baro"
    assert ".[web]" in run_postil("review", tmp_path / "a.txt", without=without).stderr


@pytest.mark.parametrize("name", ["out.tsv", "a.xml"])
def test_export_derives_requested_fields_from_corrections(open_review, tmp_path, name):
    source = TEI.format('<l n="7">derkünec sprach</l>')
    review = open_review("a.xml", source, model="middle-high-german")
    split_word(review, "derkünec", 3)
    correct_word(review, "künec", Analysis("NE", "Dat.Pl", lemma="strît"))
    assert find_word(review, "künec").ref == "7"
    review.export(tmp_path / name, fields="ref,lemma,upos,feats")
    text = (tmp_path / name).read_text("utf-8")
    if name == "out.tsv":
        header, _, row, *_ = text.splitlines()
        assert header == "form\tref\tlemma\tupos\tfeats\tlabel_source"
        assert row == "künec\t7\tstrît\tPROPN\tCase=Dat|Number=Plur\treviewed"
    else:
        assert 'lemma="strît" pos="PROPN" msd="Case=Dat|Number=Plur"' in text
    assert list_reviewed(open_review("a.xml", model=None)) == [("künec", "strît")]


def test_export_rejects_field_that_model_lacks(open_review, tmp_path):
    with pytest.raises(postil.UsageError, match="no field 'norm'"):
        open_review("a.txt", TEXT).export(tmp_path / "out.tsv", fields="norm")
