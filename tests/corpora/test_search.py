import csv
import io
import json
from unicodedata import normalize

import pytest
from cli_runner import run_cli

import postil

ROWS = """form pos morph lemma norm
<text id="a">
Ich PPER Nom.Sg.1 ich ich
enweiz PTKNEG+VVFIN --+Ind.Pres.Sg.1 ne+wizzen enweiz
ez PPER Neut.Akk.Sg.3 ëz ez

ſine PPER+PTKNEG Nom.Pl.3+-- ër+ne sine
tvͦnt VVFIN Ind.Pres.Pl.3 tuon tuont
? $_ -- ? ?
</text>
<text id="b">
ne PTKNEG -- ne ne
sâhensi VVFIN+PPER Ind.Past.Pl.3+Nom.Pl.3 sëhen+ër sâhensi
[nider] PTKVZ *.Sg nider(e) nider
=A1 FM -- _ _
</text>
"""
CONLLU = """1-2 zem _ _ _ _ _ _ _ _
1 ze ze ADP R- _ _ _ _ _
2 dem dër DET Pd Case=Dat,Gen|Number=Sing _ _ _ _
3 hove hof NOUN Nb Case=Dat|Number=Sing _ _ _ _
"""


def write_table(path, rows):
    path.write_text(rows.replace(" ", "\t").replace("<text\t", "<text "), "utf-8")
    return path


@pytest.fixture
def corpus(tmp_path):
    return write_table(tmp_path / "c.tsv", ROWS)


def search_forms(corpus, **query):
    return " ".join(normalize("NFC", hit.token.form) for hit in postil.search(corpus, **query))


@pytest.mark.parametrize(
    ("query", "forms"),
    [
        ({"form": "e*"}, "enweiz ez"),
        ({"form": ["ez", "ne"]}, "ez ne"),
        ({"form": "ich"}, ""),
        ({"form": ["ich", "sine"], "ignore_case": True}, "Ich ſine"),
        ({"form": "t?nt"}, "tvͦnt"),
        ({"form": "tv*"}, ""),
        ({"form": "*\u0366*"}, "tvͦnt"),
        ({"form": "\\?"}, "?"),
        ({"form": "[nider]", "lemma": "nider(e)", "morph": "\\*.*"}, "[nider]"),
        ({"norm": "tuont"}, "tvͦnt"),
        ({"lemma": "ne"}, "enweiz ſine ne"),
        ({"lemma": "ne", "whole": True}, "ne"),
        ({"part": "PTKNEG"}, "enweiz ſine"),
        ({"part": ["ne", "V*"]}, "enweiz"),
        ({"pos": "PTKNEG+V*"}, "enweiz"),
        ({"pos": "PTKNEG+V*", "lemma": "wizzen"}, "enweiz"),
        ({"pos": "V*", "lemma": "ne"}, ""),
        ({"pos": "V*", "feature": "Nom"}, ""),
        ({"feature": ["Pl", "Case=Nom"]}, "ſine sâhensi"),
        ({"morph": "Ind.Pres.*"}, "enweiz tvͦnt"),
        ({"pos": r"PTKNEG\+.*|.*\+PTKNEG", "regex": True}, "enweiz ſine"),
        ({"form": "e[nz]", "regex": True}, "ez"),
    ],
)
def test_search_returns_exactly_matching_tokens(corpus, query, forms):
    assert search_forms(corpus, **query) == forms


@pytest.mark.parametrize("text_form", ["NFC", "NFD"])
@pytest.mark.parametrize("query_form", ["NFC", "NFD"])
def test_search_treats_nfc_and_nfd_as_equal(tmp_path, text_form, query_form):
    corpus = write_table(tmp_path / "c.tsv", normalize(text_form, ROWS))
    assert search_forms(corpus, form=normalize(query_form, "sâ*")) == "sâhensi"
    assert search_forms(corpus, form=["s?hensi"], lemma=normalize(query_form, "sëhen")) == "sâhensi"
    assert search_forms(corpus, form=normalize(query_form, "s[âä].ensi"), regex=True) == "sâhensi"
    assert search_forms(corpus, form="sa*") == ""


@pytest.mark.parametrize(
    ("query", "forms"),
    [
        ({"form": "dem"}, "zem"),
        ({"form": "dem", "pos": "ADP"}, ""),
        ({"form": "dem", "whole": True}, ""),
        ({"pos": "Nb"}, "hove"),
        ({"pos": "ADP+DET"}, "zem"),
        ({"feature": "Case=Dat"}, "zem hove"),
        ({"feature": "Gen"}, "zem"),
    ],
)
def test_search_matches_words_of_multiword_token(tmp_path, query, forms):
    assert search_forms(write_table(tmp_path / "c.conllu", CONLLU), **query) == forms


def test_search_matches_coarse_pos_and_bracketed_features(tmp_path):
    rows = "form pos\nhi PD(type=pers)\ndatsi CONJ(type=sub)+PD(type=pers,position=free)\n"
    corpus = write_table(tmp_path / "c.tsv", rows)
    assert search_forms(corpus, pos="PD") == "hi datsi"
    assert search_forms(corpus, pos="CONJ+PD", feature="position=free") == "datsi"


def test_context_crosses_sentences_but_not_texts(corpus):
    rows = [hit.row() for hit in postil.search(corpus, form=["ez", "\\?", "ne"], context=2)]
    assert [(row["left"], row["right"]) for row in rows] == [
        ("Ich enweiz", "ſine tvͦnt"),
        ("ſine tvͦnt", ""),
        ("", "sâhensi [nider]"),
    ]
    locations = [(row["text"], row["line"], row["sentence"], row["position"]) for row in rows]
    assert locations == [("a", 5, 1, 3), ("a", 9, 2, 3), ("b", 12, 1, 1)]


def test_search_yields_hits_lazily(toy_corpus):
    search = postil.search(toy_corpus / "train.tsv", form="di")
    assert next(iter(search)).token.form == "di"
    assert search.tokens < 30


def test_count_by_text_has_size_and_frequency(corpus):
    search = postil.search(corpus, part="PTKNEG")
    assert search.count() == [{"hits": 2, "tokens": 10, "per_10000": 2000}]
    assert [[*row.values()] for row in search.count("text")] == [
        ["a", 2, 6, 3333.33],
        ["b", 0, 4, 0],
    ]
    counts = postil.search(corpus, pos="PPER", whole=True).count("pos")
    assert counts == [{"pos": "PPER", "hits": 2, "tokens": 10, "per_10000": 2000}]


def test_search_of_untagged_text_needs_model(tmp_path, corpus, toy_model):
    (plain := tmp_path / "plain.txt").write_text("di baro funet zem roso.", "utf-8")
    [hit] = postil.search(plain, pos="PREP+ART", model=toy_model)
    assert (hit.token.form, hit.token.lemma) == ("zem", "ze+der")
    assert search_forms(plain, form="*o") == "baro roso"
    with pytest.raises(postil.InputError, match=r"has a lemma.*-m MODEL"):
        search_forms(plain, lemma="ne")
    with pytest.warns(postil.PostilWarning, match="plain.txt"):
        assert search_forms([corpus, plain], lemma="tuon") == "tvͦnt"


def test_search_with_model_keeps_input_labels_unless_overwrite(tmp_path, toy_model):
    corpus = write_table(tmp_path / "c.tsv", "form pos\ndi _\nbaro V\nfunet _\n. _\n")
    assert search_forms(corpus, form="baro", pos="V", model=toy_model) == "baro"
    assert search_forms(corpus, form="baro", pos="N", model=toy_model, overwrite=True) == "baro"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "no condition"),
        ({"form": "(", "regex": True}, "Invalid regular expression"),
        ({"form": "a", "context": -1}, "context"),
        ({"form": "a", "overwrite": True}, "-m"),
    ],
)
def test_search_rejects_invalid_query_before_reading(query, message):
    with pytest.raises(postil.UsageError, match=message):
        postil.search("never opened", **query)


def test_concordance_aligns_combining_marks(run_postil, corpus):
    result = run_postil(
        *("search", corpus, "--form", "tvͦnt", "--form", "\\?", "--form", "=*", "--context", "2"),
        without=["torch", "onnxruntime"],
    )
    assert result.stdout.replace(str(corpus), "c").splitlines() == [
        "     ez ſine  tvͦnt          ?             c:8 a  tuon VVFIN Ind.Pres.Pl.3",
        "   ſine tvͦnt  ?                           c:9 a  ? $_ --",
        "…nsi [nider]  =A1                         c:15 b  FM --",
    ]
    assert result.stderr == "3 hits in 10 tokens.\n"


def test_search_command_prints_csv_json_and_counts(corpus):
    table = run_cli("search", corpus, "--pos", "FM", "--csv").stdout
    [row] = csv.DictReader(io.StringIO(table))
    assert (row["form"], row["lemma"], row["line"]) == ("'=A1", "", "15")
    hits = json.loads(run_cli("search", corpus, "--lemma", "ne", "--json", "--limit", 2).stdout)
    assert [hit["lemma"] for hit in hits] == ["ne+wizzen", "ër+ne"]
    assert run_cli("search", "--form", "ein", "--count", stdin="ein man, ein wîp").stdout == "2\n"
    counts = run_cli("search", corpus, "--part", "ne", "--count-by", "text", "--tsv").stdout
    assert counts == "text\thits\ttokens\tper_10000\na\t2\t6\t3333.33\nb\t0\t4\t0.0\n"


def test_catastrophic_regex_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr("postil.corpora.query.MATCH_TIMEOUT_SECONDS", 0.05)
    corpus = write_table(tmp_path / "c.tsv", "form pos\n" + "a" * 80 + "c N\n")
    with pytest.raises(postil.UsageError, match="takes over"):
        search_forms(corpus, form="(a|aa)+", regex=True)


LINKED_ROWS = """form pos lemma group
hier ADV hiermee 1
sprac V spreken _
mede ADV hiermee 1
int ADP+ART in+de _

hier ADV hiermee 1
die ART de _
mede ADV hiermee 1
dedie ART+ART de+de _
"""


def test_linked_tokens_are_one_hit_in_each_sentence(tmp_path):
    corpus = write_table(tmp_path / "c.tsv", LINKED_ROWS)
    assert search_forms(corpus, lemma="hiermee") == "hier hier"
    assert search_forms(corpus, form="mede") == "mede mede"
    rows = postil.search(corpus, form="*").count("lemma")
    assert {row["lemma"]: row["hits"] for row in rows} == {
        "de": 3,
        "hiermee": 2,
        "spreken": 1,
        "in": 1,
    }


@pytest.mark.parametrize("fields", [["form"], ["lemma"], ["pos"], ["form", "lemma"]])
@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(("name", "rows"), [("c.tsv", LINKED_ROWS), ("c.conllu", CONLLU)])
def test_each_count_row_equals_search_for_its_values(tmp_path, name, rows, whole, fields):
    corpus = write_table(tmp_path / name, rows)
    counts = postil.search(corpus, form="*", whole=whole).count(*fields)
    assert len(counts) > 1
    for row in counts:
        search = postil.search(corpus, whole=whole, **{field: row[field] for field in fields})
        assert row["hits"] == len(list(search)) == search.count()[0]["hits"]


def test_search_command_on_windows_expands_only_input_wildcards(corpus, monkeypatch):
    monkeypatch.setattr("postil.cli.search.IS_WINDOWS", True)
    assert run_cli("search", corpus.parent / "*.tsv", "--form", "e*", "--count").stdout == "2\n"


def test_hit_cites_edition_numbering(tmp_path):
    (path := tmp_path / "poem.xml").write_text(
        '<TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body>'
        '<l n="41">ein man</l><l>ein kint</l></body></text></TEI>'
    )
    [hit] = postil.search(path, form="kint")
    assert hit.row()["ref"] == "42"
    assert run_cli("search", path, "--form", "kint").stdout.endswith("poem.xml:1 42\n")
