import json
import shutil
from unicodedata import normalize

import pytest
from cli_runner import run_cli

import postil

HEADER = "form pos morph lemma norm\n"
TRAIN = """<text id="a">
dër ART Nom dër der
künec N Nom künic künic
enist NEG+V --+Pres ne+sîn enist

der ART Dat dër der
</text>
<text id="b">
kunig N Nom künic künic
enisterz NEG+V+PRON --+Pres+Nom ne+sîn+ër _
amen _ _ _ _
</text>
"""
# The first form is decomposed, and still known.
TEST = f"""{normalize("NFD", "künec")} N Nom künic künic
wîp N Akk wîb wîp
wîp N Nom wîb wîp
der ART Nom dër der
amen _ _ _ _
"""


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text((HEADER + rows).replace(" ", "\t").replace("<text\t", "<text "), "utf-8")
    return path


@pytest.fixture
def corpus(tmp_path):
    write_table(tmp_path / "train.tsv", TRAIN)
    write_table(tmp_path / "test.tsv", TEST)
    return tmp_path


def test_statistics_match_manual_counts(corpus):
    train, test, total = postil.describe(corpus).parts.values()
    assert (train.files, train.texts, train.sentences, train.tokens) == (1, 2, 3, 7)
    assert (train.types, train.tags, train.lemmas) == (7, 5, 4)
    assert (train.tagged_tokens, train.lemmatized_tokens) == (6, 6)
    assert train.labels == {"pos": 4, "morph": 4}
    assert train.contractions == {2: 1, 3: 1}
    assert train.subcategories == {"ART": 2, "N": 1}
    assert train.forms_per_norm == pytest.approx(5 / 3)
    assert train.unknown == total.unknown == {}
    assert {name: (rate.tokens, rate.types) for name, rate in test.unknown.items()} == {
        "forms": (40, 25),
        "tags": (25, pytest.approx(100 / 3)),
        "lemmas": (50, pytest.approx(100 / 3)),
    }
    assert (total.tokens, total.types, total.tags) == (12, 8, 6)


@pytest.mark.parametrize(
    ("files", "parts"),
    [
        (["dev/a.tsv", "test/a.tsv", "train/a.tsv"], ["train", "dev", "test", "all"]),
        (["xx-ud-dev.tsv", "xx-ud-train.tsv", "more.tsv"], ["train", "dev", "other", "all"]),
        (["Training/test.tsv", "Validation/b.tsv"], ["train", "dev", "all"]),
        (["training.tsv", "testament.tsv"], ["corpus"]),
    ],
)
def test_describe_detects_parts_by_name(tmp_path, files, parts):
    for name in files:
        write_table(tmp_path / "corpus" / name, TEST)
    assert [*postil.describe(tmp_path / "corpus").parts] == parts


def test_describe_puts_training_part_first(corpus):
    test, train = corpus / "test.tsv", corpus / "train.tsv"
    assert [*postil.describe([test, train]).parts] == ["train.tsv", "test.tsv", "all"]
    parts = postil.describe({"old": test, "new": postil.read(train)}).parts
    assert parts["new"].unknown["forms"].tokens == pytest.approx(400 / 7)


def test_bracketed_features_are_subcategories(tmp_path):
    rows = "a NOU(number=sg) _ a _\nb NOU(number=pl) _ b _\nc NOU(number=pl) _ c _\nd ADV _ d _\n"
    [statistics] = postil.describe(write_table(tmp_path / "t.tsv", rows)).parts.values()
    assert statistics.subcategories == {"NOU": 2, "ADV": 1}
    assert statistics.forms_per_norm is None


def test_describe_accepts_plain_and_empty_text(tmp_path):
    (tmp_path / "a.txt").write_text("ein wîp, ein man.", "utf-8")
    (tmp_path / "b.txt").write_text("")
    statistics = postil.describe([tmp_path / "a.txt", tmp_path / "b.txt"])
    plain, empty, _ = statistics.parts.values()
    assert (plain.tokens, plain.types, plain.tags, empty.tokens) == (6, 5, 0, 0)
    assert ["tokens", "6", "0", "6"] in [line.split() for line in str(statistics).splitlines()]


def test_info_command_prints_corpus_statistics(run_postil, corpus):
    output = run_postil("info", corpus, without=["torch", "onnxruntime"]).stdout
    assert output.startswith("Corpus in 2 parts.")
    assert ["forms", "-", "40.00", "-"] in [line.split() for line in output.splitlines()]
    described = json.loads(
        run_postil("info", corpus / "test.tsv", "--json", "--columns", "form,lemma,x,y,z").stdout
    )
    assert described["kind"] == "corpus"
    assert described["parts"]["test.tsv"]["lemmas"] == 2


def test_info_command_detects_model_by_content(toy_model, corpus):
    renamed = shutil.copy(toy_model, corpus / "model.bin")
    assert json.loads(run_cli("info", renamed, "--json").stdout)["kind"] == "model"
    mixed = run_cli("info", toy_model, corpus / "test.tsv")
    assert (mixed.returncode, "one model, or a corpus" in mixed.stderr) == (2, True)
    assert "No model or path is named 'nothing'" in run_cli("info", "nothing").stderr
