import csv
import io
import json
import random

import pytest
import toy
from cli_runner import run_cli

import postil

OTHER_NUMBER = {"Sg": "Pl", "Pl": "Sg"}


def write_table(path, sentences, header=toy.HEADER):
    """Write `sentences`, and return the line number of each (sentence index, word index)."""
    rows, lines = [header], {}
    for sentence_index, sentence in enumerate(sentences):
        for index, word in enumerate(sentence):
            rows.append("\t".join(word) + "\n")
            lines[sentence_index, index] = len(rows)
        rows.append("\n")
    path.write_text("".join(rows), "utf-8")
    return lines


@pytest.fixture(scope="module")
def noisy_corpus(tmp_path_factory):
    """A corpus with 20 errors of four types, and the correct (tag, lemma) by line number."""
    sentences, rng, expected = toy.generate_sentences(500, "check"), random.Random(0), {}
    for error_type, sentence_index in enumerate(rng.sample(range(len(sentences)), 20)):
        words = sentences[sentence_index]
        index = 0 if error_type % 4 < 2 else 1
        form, pos, morph, lemma = words[index]
        expected[sentence_index, index] = f"{pos} {morph}", lemma
        words[index] = [
            (form, pos, OTHER_NUMBER[morph], lemma),
            (form, *(("PRON", morph, "er") if pos == "ART" else ("ART", morph, "der"))),
            (form, "PREP", "--", lemma),
            (form, pos, morph, "ze"),
        ][error_type % 4]
    path = tmp_path_factory.mktemp("check") / "noisy.tsv"
    lines = write_table(path, sentences)
    return path, {lines[index]: labels for index, labels in expected.items()}


@pytest.mark.parametrize("recipe", ["hmm", "memory"])
def test_check_ranks_injected_errors_first(noisy_corpus, recipe):
    path, expected = noisy_corpus
    first = postil.check(path, recipe=recipe, quiet=True).findings[: len(expected)]
    assert sum(finding.line in expected for finding in first) >= 16
    is_fixed = [
        expected.get(f.line) == (f.suggested_tag or f.tag, f.suggested_lemma or f.lemma)
        for f in first
    ]
    assert sum(is_fixed) >= 12
    assert all(finding.why for finding in first)


def test_check_supports_neural_recipe(noisy_corpus, tmp_path):
    path, expected = noisy_corpus
    (recipe := tmp_path / "tags.toml").write_text('tasks = ["tag"]' + toy.RECIPE, "utf-8")
    audit = postil.check(path, recipe=recipe, folds=2, limit=10, quiet=True)
    assert sum(finding.line in expected for finding in audit.findings) >= 9
    assert any("A model" in finding.why for finding in audit.findings)


def test_check_of_clean_corpus_has_no_high_score(toy_corpus):
    audit = postil.check(toy_corpus / "train.tsv", quiet=True)
    assert not [finding for finding in audit.findings if finding.score > 0.5]


def test_check_cites_conflicting_five_gram(tmp_path):
    def build_phrase(pos):
        return [(form, pos if form == "c" else "X", "--", form) for form in "abcde"]

    path = tmp_path / "conflict.tsv"
    lines = write_table(
        path, [build_phrase("N"), *toy.generate_sentences(40, 0), build_phrase("V")]
    )
    one, other = sorted(
        (finding for finding in postil.check(path, quiet=True).findings if finding.form == "c"),
        key=lambda finding: finding.line,
    )
    assert (one.line, one.left, one.right) == (lines[0, 2], "a b", "d e")
    assert (one.tag, one.suggested_tag, other.suggested_tag) == ("N --", "V --", "N --")
    assert (
        f"same four words, the form has the suggested tag once (see {path}:{other.line})" in one.why
    )


@pytest.mark.parametrize(
    ("columns", "corrupted", "suggested"),
    [((0, 1), ("ze", "PRPE"), ("PREP", None)), ((0, 3), ("ze", "zee"), (None, "ze"))],
)
def test_check_supports_one_field_without_sentence_breaks(tmp_path, columns, corrupted, suggested):
    words = [
        [word[n] for n in columns] for words in toy.generate_sentences(150, 1) for word in words
    ]
    words[index := [word[0] for word in words].index("ze")] = corrupted
    header = "\t".join(toy.HEADER.split()[n] for n in columns) + "\n"
    lines = write_table(tmp_path / "run.tsv", [words], header)
    first = postil.check(tmp_path / "run.tsv", quiet=True).findings[0]
    assert first.line == lines[0, index]
    assert (first.suggested_tag, first.suggested_lemma) == suggested
    assert first.why.startswith("No other word has this")


def test_check_ignores_missing_labels(tmp_path):
    sentences = toy.generate_sentences(200, 2)
    for words in sentences[::20]:
        words[0], words[1] = (words[0][0], words[0][1], "", ""), (words[1][0], "", "", "")
    lines = write_table(tmp_path / "gaps.tsv", sentences)
    gaps = {
        lines[sentence_index, index] for sentence_index in range(0, 200, 20) for index in (0, 1)
    }
    findings = postil.check(tmp_path / "gaps.tsv", quiet=True).findings
    assert not gaps & {finding.line for finding in findings}


def test_check_reports_word_of_multiword_token(tmp_path):
    def format_sentence(upos):
        rows = ["1-2 zem _ _", "1 ze ze ADP", f"2 dem der {upos}", "3 baro baro NOUN"]
        return "".join("\t".join(row.split() + ["_"] * 6) + "\n" for row in rows) + "\n"

    path = tmp_path / "words.conllu"
    path.write_text(
        format_sentence("DET") * 20 + format_sentence("NOUN") + format_sentence("DET") * 9, "utf-8"
    )
    (finding,) = postil.check(path, quiet=True).findings
    assert (finding.form, finding.token.form, finding.line) == ("dem", "zem", 101)
    assert finding.suggested_tag.startswith("DET")


def test_check_is_seeded_and_limit_truncates(noisy_corpus):
    complete, truncated = (
        postil.check(noisy_corpus[0], seed=3, limit=n, quiet=True) for n in (None, 5)
    )
    assert truncated.findings == complete.findings[:5]
    assert truncated.finding_count == len(complete.findings) > 5
    scores = [finding.score for finding in complete.findings]
    assert scores == sorted(scores, reverse=True)


def test_check_past_deadline_warns_and_returns_findings(noisy_corpus):
    path, expected = noisy_corpus
    with pytest.warns(postil.PostilWarning, match=r"cross-validation after (19|20|21)%"):
        audit = postil.check(path, minutes=1e-6, quiet=True)
    assert audit.findings[0].line in expected


@pytest.mark.parametrize("options", [{"folds": 1}, {"limit": 0}, {"minutes": 0}, {"seed": -1}])
def test_check_rejects_invalid_options(noisy_corpus, options):
    with pytest.raises(postil.UsageError):
        postil.check(noisy_corpus[0], **options)


def test_check_rejects_plain_text(tmp_path):
    (tmp_path / "plain.txt").write_text("di baro dolet.", "utf-8")
    with pytest.raises(postil.InputError, match=r"plain\.txt.*Give annotated text"):
        postil.check(tmp_path / "plain.txt")


def test_check_command_prints_text_json_and_csv(tmp_path, run_postil):
    sentences = toy.generate_sentences(100, 3)
    sentences.append([("ze", "PREP", "--", "=A1,ze"), ("wîpo", "N", "Sg", "wîpo")])
    line = write_table(path := tmp_path / "gold.tsv", sentences)[100, 0]

    def run_check(*options):
        result = run_cli("check", path, "--limit", 1, *options)
        assert result.returncode == 0
        return result.stdout

    result = run_postil("check", path, without=["torch", "onnx", "onnxruntime"])
    assert result.stdout.startswith(f"{path}:{line}  score")
    (row,) = json.loads(run_check("--json"))
    assert (row["line"], row["lemma"], row["suggested_lemma"]) == (line, "=A1,ze", "ze")
    (cells,) = csv.DictReader(io.StringIO(run_check("--csv")))
    assert (cells["lemma"], cells["right"], cells["why"]) == ("'=A1,ze", "wîpo", row["why"])
