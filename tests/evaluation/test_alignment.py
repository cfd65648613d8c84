"""Scoring another tool's output."""

import pytest

import postil

GOLD = "Der ART Sg der\nman N Sg man\n. $_ -- .\n\namen FM -- amen\ngât V Sg gân"
MULTIWORD_CONLLU = (
    "1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t_\t_\t_\t_\n"
    "2\tel\tel\tDET\t_\t_\t_\t_\t_\t_\n3\tmar\tmar\tNOUN\t_\t_\t_\t_\t_\t_\n\n"
)


def get_overall_scores(evaluation):
    return {name: by["all"] for name, by in evaluation.scores.items()}


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "conllu", "xml", "tsv.gz"])
def test_evaluate_reads_output_in_any_format(write_table, tmp_path, suffix):
    gold, path = write_table("gold.tsv", GOLD), tmp_path / f"out.{suffix}"
    output = write_table("wrong.tsv", GOLD.replace("N Sg", "N Pl").replace("gân", "gên"))
    output.write(path, "tei" if suffix == "xml" else None)
    evaluation = postil.evaluate([path], gold)
    assert get_overall_scores(evaluation).items() >= {"tag": 80, "lemma": 80}.items()
    assert evaluation.pos["N"].f == 100
    assert evaluation.feature_values["Number=Sg"].right == 2


def test_aligner_ignores_files_sentences_and_case(write_table):
    output = [
        write_table("1.tsv", "der ART\n\nman V", "form pos"),
        write_table("2.tsv", ". $_\namen FM\nGÂT V", "form pos"),
    ]
    evaluation = postil.evaluate(output, write_table("gold.tsv", GOLD))
    assert get_overall_scores(evaluation) == {"pos": 80, "tag": 80}
    assert evaluation.scores["tag"]["unknown"] is None


def test_upos_output_is_scored_against_table_pos(write_table):
    output = write_table("out.tsv", "a N Case=Nom\nb N _", "form upos feats")
    gold = write_table("gold.tsv", "a N Case=Nom\nb V Mood=Ind", "form pos morph")
    assert get_overall_scores(postil.evaluate(output, gold)) == {"pos": 50, "morph": 50, "tag": 50}


@pytest.mark.parametrize("rows", ["de ADP\nel PRON\nmar NOUN", "del ADP+PRON\nmar NOUN"])
def test_aligner_accepts_multiword_token_split_or_merged(write_table, tmp_path, rows):
    (gold := tmp_path / "gold.conllu").write_text(MULTIWORD_CONLLU)
    row = postil.evaluate(write_table("out.tsv", rows, "form upos"), gold).by_group["all"]
    assert (row["upos"].right, row["upos"].tokens) == (2, 3)


def test_aligner_splits_output_token_into_gold_words(write_table, tmp_path):
    (output := tmp_path / "out.conllu").write_text(MULTIWORD_CONLLU)
    gold = write_table("gold.tsv", "de ADP\nel PRON\nmar NOUN", "form upos")
    assert postil.evaluate([output], gold).by_group["all"]["upos"].right == 2


def test_aligner_allows_missing_excluded_tokens(write_table):
    gold, output = (
        write_table("gold.tsv", GOLD),
        write_table("out.tsv", "der ART\nman V\ngât V\n! X", "form pos"),
    )
    row = postil.evaluate(output, gold, without="punctuation,foreign").by_group["all"]
    assert (row["pos"].right, row["pos"].tokens) == (2, 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Der A\nman. A", r"out.tsv:3: The output has .*'man\.'.*'man' at .*gold.tsv:3\."),
        ("Der A\nman A\n. A", r"out.tsv:4: The output ends .*'amen' at .*gold.tsv:6\."),
        ("Der A\nman A\n. A\namen A\ngât A\nhin A", r"out.tsv:7: The gold has ended.*'hin'"),
    ],
)
def test_aligner_mismatch_names_both_locations(write_table, rows, message):
    with pytest.raises(postil.InputError, match=message):
        postil.evaluate(write_table("out.tsv", rows, "form pos"), write_table("gold.tsv", GOLD))


def test_evaluate_rejects_unlabelled_gold_or_output(write_table, tmp_path):
    gold = write_table("gold.tsv", GOLD)
    (unlabelled := tmp_path / "forms.tokens").write_text("Der\nman\n.\namen\ngât\n", "utf-8")
    with pytest.raises(postil.InputError, match=r"forms.tokens: The output has no tags"):
        postil.evaluate([unlabelled], gold)
    with pytest.raises(postil.InputError, match=r"forms.tokens: No token has a gold label"):
        postil.evaluate(gold, unlabelled)


def test_evaluate_with_other_tagset_warns(write_table):
    output, gold = (
        write_table("o.tsv", "a NOUN\n" * 100, "form pos"),
        write_table("g.tsv", "a NA -- a\n" * 100),
    )
    with pytest.warns(postil.PostilWarning, match="'NOUN' for 'NA'"):
        postil.evaluate(output, gold)
