import pytest
import toy

import postil


@pytest.fixture
def corpora(format_table, tmp_path):
    """Paths of gold sentences without the contraction `zem`, and of unlabelled ones with it."""
    sentences = toy.generate_sentences(300, 3)
    gold = [rows for rows in sentences[:150] if not any(row[0] == "zem" for row in rows)]
    (tmp_path / "gold.tsv").write_text(format_table(gold), "utf-8")
    unlabelled = "\n".join(" ".join(row[0] for row in rows) for rows in sentences[150:])
    (tmp_path / "raw.txt").write_text(unlabelled, "utf-8")
    return tmp_path / "gold.tsv", tmp_path / "raw.txt"


def test_teacher_transfers_tags_but_not_lemmas(corpora, toy_corpus, toy_model):
    gold, raw = corpora
    recipe = toy_corpus / "small.toml"
    model = postil.train(gold, raw=raw, teacher=toy_model, recipe=recipe, quiet=True)
    token = model.tag("di baro funet zem gasto.")[3]
    assert token.pos == "PREP+ART"
    assert token.lemma_source != "attested"
    assert "zem" not in model.training_vocabulary


def test_raw_text_without_teacher_is_tagged_by_first_model(corpora, toy_corpus, tmp_path, capsys):
    gold, raw = corpora
    output = tmp_path / "model.postil"
    model = postil.train(gold, raw=raw, recipe=toy_corpus / "small.toml", output=output)
    assert "first model" in capsys.readouterr().err
    assert model.card.scores["tag"]["all"] > 95
    assert {*tmp_path.iterdir()} == {gold, raw, output}


def test_teacher_without_raw_text_raises_usage_error(corpora, toy_model):
    with pytest.raises(postil.UsageError, match="--raw"):
        postil.train(corpora[0], teacher=toy_model)
