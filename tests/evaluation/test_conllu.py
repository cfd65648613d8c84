"""CoNLL-U is scored as the CoNLL 2018 scorer, which `udtools` ships, scores it."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from udtools import udeval

import postil

METRICS = {"upos": "UPOS", "xpos": "XPOS", "feats": "UFeats", "tag": "AllTags", "lemma": "Lemmas"}
# The ways in which a file may split each token into words.
SEGMENTATIONS = {
    "casa": [["casa"]],
    "del": [["de", "el"], ["De", "el"], ["di", "el"], ["del"]],
    "dámelo": [["da", "me", "lo"], ["dame", "lo"]],
}
FEATS = ["_", "Case=Nom", "Case=Nom|Number=Sing", "Number=Sing|Case=Nom", "Case=Nom|Style=A+B"]
LABELS = st.tuples(
    st.sampled_from(["a", "A"]),
    st.sampled_from(["NOUN", "DET"]),
    st.sampled_from(["_", "n"]),
    st.sampled_from([*FEATS, "Number[psor]=Plur"]),
)
ALL_LAYERS_TOKEN = ("ya", [("ya", "ya", "ADV", "r", "Degree=Pos")])
"""It makes every layer present in both files."""


def format_conllu(tokens):
    lines, index = [], 0
    for form, words in tokens:
        if len(words) > 1:
            lines.append([f"{index + 1}-{index + len(words)}", form, *"________"])
        for word in words:
            lines.append([str(index + 1), *word, str(index), "dep" if index else "root", *"__"])
            index += 1
    return "".join("\t".join(line) + "\n" for line in lines) + "\n"


@st.composite
def draw_gold_and_output(draw):
    def draw_token(form):
        return form, [(word, *draw(LABELS)) for word in draw(st.sampled_from(SEGMENTATIONS[form]))]

    forms = draw(st.lists(st.sampled_from(list(SEGMENTATIONS)), min_size=1, max_size=6))
    return [format_conllu([ALL_LAYERS_TOKEN, *map(draw_token, forms)]) for _ in range(2)]


def score_with_udeval(gold, output):
    loaded = (udeval.load_conllu(io.StringIO(text), "", {}) for text in (gold, output))
    return udeval.evaluate(*loaded)


def score_with_postil(gold, output):
    gold, output = (postil.read(io.BytesIO(text.encode()), "conllu") for text in (gold, output))
    return postil.evaluate(output, gold).by_group["all"]


def assert_agreement(gold, output):
    row, expected = score_with_postil(gold, output), score_with_udeval(gold, output)
    assert {name: (row[name].right, row[name].tokens) for name in METRICS} == {
        name: (expected[metric].correct, expected[metric].gold_total)
        for name, metric in METRICS.items()
    }


@settings(max_examples=80)
@given(draw_gold_and_output())
def test_scores_equal_conll_2018_scorer(files):
    assert_agreement(*files)


def test_missing_gold_lemma_is_excluded_unlike_conll_2018_scorer():
    gold = format_conllu(
        [ALL_LAYERS_TOKEN, ("a", [("a", "_", "X", "_", "_")]), ("b", [("b", "b", "X", "_", "_")])]
    )
    output = gold.replace("a\t_", "a\tz").replace("b\tb", "b\tz")
    assert score_with_udeval(gold, output)["Lemmas"].f1 == pytest.approx(2 / 3)
    assert score_with_postil(gold, output)["lemma"].percent == 50


@pytest.mark.parametrize("corpus", ["old-italian", "birchbark"])
def test_scores_equal_conll_2018_scorer_on_treebank(shared, corpus):
    source = postil.read(shared / "corpora" / corpus / "dev.conllu.gz").source
    gold = "\n\n".join("".join(source.iter_lines()).split("\n\n")[:150]) + "\n\n"
    rows = [line.split("\t") for line in gold.split("\n")]
    words = [row for row in rows if row[0].isdecimal()]
    for row in words:
        row[2] = row[2].replace("_", "-")
    gold = "\n".join(map("\t".join, rows))
    for index, row in enumerate(words):
        column = 2 + index % 7
        if column < 6:
            row[column] = words[index - 3][column]
    assert_agreement(gold, "\n".join(map("\t".join, rows)))


def test_evaluate_passes_only_word_forms_to_model(toy_model, monkeypatch):
    model, inputs = postil.load(toy_model), []
    annotate = model.annotator.annotate

    def record_inputs(sentences):
        for sentence in sentences:
            inputs.extend(token.analyses for token in sentence)
            yield sentence

    monkeypatch.setattr(
        model.annotator, "annotate", lambda s, *more: annotate(record_inputs(s), *more)
    )
    gold = format_conllu(
        [("zem", [("ze", "ze", "PREP", "p", "_"), ("di", "der", "ART", "a", "_")])]
    )
    evaluation = postil.evaluate(model, postil.read(io.BytesIO(gold.encode()), "conllu"))
    assert inputs == [(postil.Analysis(form="ze"), postil.Analysis(form="di"))]
    assert evaluation.by_parts["2"]["lemma"].tokens == 2
