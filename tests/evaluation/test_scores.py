"""Scores and breakdowns, on cases small enough to count manually."""

from dataclasses import asdict, astuple, replace
from pathlib import Path

import pytest

import postil

TRAIN = """
der  DDART  Nom.Sg  dër
der  DRELS  Nom.Sg  dër
man  NA     Nom.Sg  man
man  NA     Akk.Sg  man
sîn  VAINF  --      sîn
sîn  VAINF  --      wësen
sach VVFIN  Past.3  sëhen
.    $_     --      .
"""
GOLD = """
<text id="A">
der     DDART         Nom.Sg     dër
man     NA            Dat.Sg     man
ensach  PTKNEG+VVFIN  --+Past.3  ne+sëhen
.       $_            --         .

</text>
<text id="B">
sîn     VAINF         --         sîn
enwas   PTKNEG+VAFIN  --+Past.3  ne+wësen
ende    NA            Akk.Sg     ende
amen    FM            --         _
xx      _             _          _
sach    VVFIN         Past.3     sëhen
</text>
"""
OUTPUT = """
der     DRELS         Nom.Sg     dër
man     NA            Akk.Sg     man
ensach  PTKNEG+VVFIN  --+Past.3  ne+sagen
.       $_            --         .
sîn     VAINF         --         wësen
enwas   VAFIN         Past.3     wësen
ende    PTKNEG+DDS    --+Akk.Sg  ne+dër
amen    NA            Nom.Sg     âmen
xx      NA            Nom.Sg     xx
sach    VVFIN         Past.3     sëhen
"""


@pytest.fixture
def evaluate(write_table):
    output, gold, train = (
        write_table("out.tsv", OUTPUT),
        write_table("gold.tsv", GOLD),
        write_table("t.tsv", TRAIN),
    )
    return lambda **options: postil.evaluate(output, gold, train=train, **options)


def get_counts(rows, name):
    return {key: (row[name].right, row[name].tokens) for key, row in rows.items() if name in row}


def get_prf_counts(score):
    return score.gold, score.predicted, score.right


def test_scores_exclude_unannotated_gold_labels(evaluate):
    evaluation = evaluate()
    assert evaluation.scores == {
        "pos": {"all": pytest.approx(500 / 9), "known": 80, "unknown": 25},
        "morph": {"all": pytest.approx(500 / 9), "known": 80, "unknown": 25},
        "tag": {"all": pytest.approx(400 / 9), "known": 60, "unknown": 25},
        "lemma": {"all": 50, "known": 80, "unknown": 0},
    }
    assert evaluation.tokens["tag"] == {"all": 9, "known": 5, "unknown": 4}
    assert evaluation.tokens["lemma"] == {"all": 8, "known": 5, "unknown": 3}


def test_by_group_counts_each_token_group(evaluate):
    groups = evaluate().by_group
    assert get_counts(groups, "tag") == {
        "all": (4, 9),
        "known": (3, 5),
        "unknown": (1, 4),
        "ambiguous": (0, 2),
        "unseen tag": (0, 1),
        "foreign": (0, 1),
        "without foreign": (4, 8),
        "without punctuation": (3, 8),
    }
    ambiguous = {name: (item.right, item.tokens) for name, item in groups["ambiguous"].items()}
    assert ambiguous.items() >= {"pos": (0, 1), "morph": (0, 1), "lemma": (0, 1)}.items()


def test_by_pos_excludes_contractions(evaluate):
    assert get_counts(evaluate().by_pos, "tag") == {
        "NA": (0, 2),
        "$_": (1, 1),
        "DDART": (0, 1),
        "FM": (0, 1),
        "VAINF": (1, 1),
        "VVFIN": (1, 1),
    }


def test_by_parts_and_by_text_partition_tokens(evaluate):
    evaluation = evaluate()
    assert get_counts(evaluation.by_parts, "tag") == {"1": (3, 7), "2": (1, 2)}
    assert get_counts(evaluation.by_parts, "lemma") == {"1": (4, 6), "2": (0, 2)}
    assert get_counts(evaluation.by_text, "tag") == {"A": (2, 4), "B": (2, 5)}
    assert evaluation.by_genre == {}


def test_prf_scores_match_manual_counts(evaluate):
    evaluation = evaluate()
    assert astuple(evaluation.contraction_parts["PTKNEG"]) == (50, 50, 50, 2, 2, 1)
    assert astuple(evaluation.contraction_parts["VAFIN"]) == (None, 0, 0, 1, 0, 0)
    assert astuple(evaluation.pos["VAFIN"]) == (0, None, 0, 0, 1, 0)
    assert get_prf_counts(evaluation.pos["NA"]) == (2, 2, 1)
    assert get_prf_counts(evaluation.features["Case"]) == (3, 4, 1)
    assert get_prf_counts(evaluation.feature_values["Case=Nom"]) == (1, 2, 1)
    assert evaluation.pos_matrix["NA"] == {"NA": 1, "PTKNEG+DDS": 1}


def test_without_excludes_punctuation_and_foreign(evaluate):
    evaluation = evaluate(without=["punctuation", "foreign"])
    assert get_counts(evaluation.by_group, "tag")["all"] == (3, 7)
    assert {"FM", "$_"}.isdisjoint(evaluation.by_pos)
    with pytest.raises(postil.UsageError, match="punctuation or foreign"):
        evaluate(without="names")


def test_confusion_example_has_context_and_location(evaluate):
    [confusion] = [item for item in evaluate().confusions["tag"] if item.gold == "NA Dat.Sg"]
    assert (confusion.predicted, confusion.count) == ("NA Akk.Sg", 1)
    [example] = confusion.examples
    assert (example.before, example.form, example.after) == ("der", "man", "ensach .")
    assert (Path(example.file).name, example.line) == ("gold.tsv", 4)
    assert example.text == "A"


def test_confusions_are_sorted_with_examples_spread_over_corpus(write_table):
    gold = write_table("gold.tsv", "a A\n" + "b B\n" * 40, "form pos")
    output = write_table("out.tsv", "a X\n" + "b Y\n" * 40, "form pos")
    first, second = postil.evaluate(output, gold).confusions["pos"]
    assert [(item.gold, item.count) for item in (first, second)] == [("B", 40), ("A", 1)]
    assert [example.line for example in first.examples] == [10, 18, 34]


def test_confusion_pruning_keeps_frequent_pairs(write_table, monkeypatch):
    monkeypatch.setattr("postil.evaluation.confusions.MAX_TRACKED_CONFUSIONS", 6)
    monkeypatch.setattr("postil.evaluation.accumulator.MAX_PENDING_SCORES", 3)
    gold = "".join(f"a A\na A\nb B{index}\n\n" for index in range(30))
    output = write_table("out.tsv", "a X\na X\nb X\n" * 30, "form pos")
    evaluation = postil.evaluate(output, write_table("gold.tsv", gold, "form pos"))
    assert evaluation.confusions["pos"][0].count == 60
    assert len(evaluation.confusions["pos"]) <= 6
    assert evaluation.tokens["pos"]["all"] == 90


def test_coarse_tag_drops_bracketed_features(write_table):
    gold = (
        "huus NOU-C(number=sg)\nint ADP(type=pre)+PD(type=d-p,position=prenom)\nes VRB(tense=pres)"
    )
    output = "huus NOU-C(number=pl)\nint ADP(type=pre)+PD(type=d-p,position=free)\nes ADV(type=reg)"
    evaluation = postil.evaluate(
        write_table("o.tsv", output, "form pos"), write_table("g.tsv", gold, "form pos")
    )
    assert get_counts(evaluation.by_group, "tag")["all"] == (0, 3)
    assert get_counts(evaluation.by_group, "short")["all"] == (2, 3)
    assert set(evaluation.by_pos) == {"NOU-C", "VRB"}
    assert get_prf_counts(evaluation.features["type"]) == (2, 3, 2)


@pytest.mark.parametrize(
    ("morph", "values"),
    [
        ("Masc,Neut.Dat-Akk.*", {"Gender=Masc,Neut", "Case=Dat-Akk"}),
        ("(Ind).Past.odd", {"Mood=(Ind)", "Tense=Past", "odd"}),
        ("NOMB.=s|CAS=r|DEGRE=-", {"NOMB.=s", "CAS=r"}),
        ("MORPH=empty", set()),
        ("n-s---mn-", {"Number=s", "Gender=m", "Case=n"}),
        ("3s-------i", {"Person=3", "Number=s", "Inflection=i"}),
    ],
)
def test_feature_values_are_named_in_each_tagset(write_table, morph, values):
    gold = write_table("gold.tsv", f"a X {morph} a")
    assert set(postil.evaluate(gold, gold).feature_values) == values


@pytest.mark.parametrize(
    ("header", "labels", "is_foreign"),
    [
        ("pos", "FM", True),
        ("pos", "FM+FM", True),
        ("pos", "APPR+FM", False),
        ("pos", "RES(type=for,WF=abbr)", True),
        ("pos", "RES(type=symb)", False),
        ("pos", "F-", True),
        ("pos", "ETR", True),
        ("xpos", "FM.--", True),
        ("upos xpos", "X FW", True),
        ("upos feats", "X Foreign=Yes", True),
        ("upos feats", "X _", False),
    ],
)
def test_foreign_group_follows_gold_tag(write_table, header, labels, is_foreign):
    gold = write_table("gold.tsv", f"amen {labels}", f"form {header}")
    assert ("foreign" in postil.evaluate(gold, gold).by_group) == is_foreign


def test_unannotated_contraction_part_is_not_an_error(write_table):
    gold = write_table("gold.tsv", "zem A+B --+Sg _+dër\nzer A+B --+Sg _+dër")
    output = write_table("out.tsv", "zem A+B --+Sg ze+dër\nzer A+B --+Sg ze+ër")
    assert postil.evaluate(output, gold).scores["lemma"]["all"] == 50


def test_nfc_and_nfd_labels_are_equal(write_table):
    gold, output = (
        write_table("gold.tsv", "sîn V -- sîn"),
        write_table("out.tsv", "si\u0302n V -- si\u0302n"),
    )
    scores = postil.evaluate(output, gold, train=output).scores
    assert scores["lemma"] == {"all": 100, "known": 100, "unknown": None}


def test_evaluate_passes_only_forms_to_model(toy_model, write_table, monkeypatch):
    model, inputs = postil.load(toy_model), []
    annotate = model.annotator.annotate

    def record_inputs(sentences):
        for sentence in sentences:
            assert sentence.origin is None
            inputs.extend(map(replace, sentence.tokens))
            yield sentence

    monkeypatch.setattr(
        model.annotator, "annotate", lambda s, *more: annotate(record_inputs(s), *more)
    )
    rows = "di ART Sg der diu 1\nzem PREP+ART --+Sg ze+der zuo 1"
    gold = write_table("gold.tsv", rows, "form pos morph lemma norm group")
    assert [token.norm for token in gold.sentences[0]] == ["diu", "zuo"]
    postil.evaluate(model, gold)
    assert inputs == [postil.Token("di"), postil.Token("zem")]


def test_model_and_its_output_get_equal_evaluations(toy_model, toy_corpus, tmp_path):
    gold, output = toy_corpus / "test.tsv", tmp_path / "out.tsv"
    postil.load(toy_model).annotate(postil.read(gold), overwrite=True).write(output)
    model_evaluation = postil.evaluate(toy_model, gold)
    output_evaluation = postil.evaluate([output], gold, train=toy_corpus / "train.tsv")
    assert model_evaluation == replace(output_evaluation, system="toy")
    assert model_evaluation.tokens["tag"]["unknown"] > 0


def test_lower_case_model_knows_capitalised_form(toy_model, write_table):
    model, gold = postil.load(toy_model), write_table("gold.tsv", "Di ART Sg der")
    assert postil.evaluate(model, gold).tokens["tag"]["known"] == 0
    model.annotator.orthography = model.annotator.orthography._replace(lower_case=True)
    assert postil.evaluate(model, gold).tokens["tag"]["known"] == 1


def test_json_keys_equal_public_attributes(evaluate):
    evaluation = evaluate()
    assert list(evaluation.to_dict().items()) == list(asdict(evaluation).items())
