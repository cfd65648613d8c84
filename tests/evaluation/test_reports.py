"""The text, JSON and HTML output of `evaluate` and `compare`."""

import json
from html.parser import HTMLParser

import pytest
from cli_runner import run_cli

import postil

MARKUP = '<img/src="x"/onerror=alert(1)>&amp;{{7*7}}'


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.links, self.ids, self.text = set(), set(), set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.elements.add(tag)
        self.links |= {value for name, value in attrs if name in ("src", "href")}
        self.ids |= {f"#{value}" for name, value in attrs if name == "id"}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def files(write_table):
    gold = write_table("gold.tsv", "der ART Sg der\nman N Sg man\n. $_ -- .\n\n" * 30)
    output = write_table("out.tsv", "der ART Sg der\nman N Pl man\n. $_ -- .\n\n" * 30)
    return gold.source.name, output.source.name


def normalize_lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_evaluate_command_prints_breakdowns_only_on_request(files):
    gold, output = files
    summary = run_cli("evaluate", "-p", output, gold).stdout
    assert normalize_lines(summary)[1:] == [
        "pos 100.00 - - 90 0",
        "morph 66.67 - - 90 0",
        "tag 66.67 - - 90 0",
        "lemma 100.00 - - 90 0",
    ]
    detailed = run_cli("evaluate", "-p", output, gold, "--by", "Features,confusion").stdout
    assert detailed.startswith(summary)
    assert {"Number=Sg 60 100.00 50.00 66.67", "30 N Sg predicted as N Pl"} <= set(
        normalize_lines(detailed)
    )
    assert f"{gold}:31: der [man] ." in detailed


def test_evaluate_command_writes_json_and_html_without_torch(
    run_postil, toy_model, toy_corpus, tmp_path
):
    gold, page = toy_corpus / "test.tsv", tmp_path / "report.html"
    result = run_postil(
        *("evaluate", "-m", toy_model, gold, "--json", "--html", page, "--without", "punctuation"),
        without=["torch"],
    )
    printed, evaluation = (
        json.loads(result.stdout),
        postil.evaluate(toy_model, gold, without="punctuation"),
    )
    assert printed["scores"] == evaluation.scores
    assert list(printed["scores"]) == ["pos", "morph", "tag", "lemma"]
    assert list(printed["scores"]["tag"]) == ["all", "known", "unknown"]
    assert list(printed["by_text"]) == ["t2-0", "t2-1"]
    assert "$_" not in printed["by_pos"]
    assert f"{evaluation.scores['tag']['all']:.2f}%" in ParsedPage(page).text


def test_evaluate_command_applies_predicted_options_to_output_only(files, tmp_path):
    (output := tmp_path / "bare.txt").write_text("der\tder\tART\nman\tman\tV\n.\t.\t$_\n" * 30)
    (genres := tmp_path / "genres.csv").write_bytes("gold;Mären\n".encode("cp1252"))
    options = "--predicted-columns", "form,lemma,pos", "--train", files[0], "--encoding", "cp1252"
    result = run_cli("evaluate", files[0], "-p", output, *options, "--genres", genres, "--by=genre")
    assert {"pos 66.67 66.67 - 90 0", "Mären 90 66.67 100.00"} <= set(
        normalize_lines(result.stdout)
    )


def test_compare_command_prints_intervals_and_json(files):
    gold, output = files
    lines = normalize_lines(
        run_cli("compare", "-p", gold, "-p", output, gold, "--by", "pos").stdout
    )
    assert "out.tsv 66.67 66.67 to 66.67 -33.33 -33.33 to -33.33 *" in lines
    assert "N 30 100.00 0.00" in lines
    printed = json.loads(run_cli("compare", "-p", gold, "-p", output, gold, "--json").stdout)
    assert printed["differences"]["out.tsv"]["pos"]["all"] == {"value": 0, "low": 0, "high": 0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Name one model"),
        (("-m", "a", "-m", "b"), "postil compare"),
        (("-m", "a", "--by", "colour"), "no breakdown by 'colour'"),
    ],
)
def test_evaluate_command_rejects_invalid_options(files, options, message):
    result = run_cli("evaluate", files[0], *options)
    assert result.returncode == 2
    assert message in result.stderr


def test_html_report_never_replaces_corpus(files, tmp_path):
    gold, output = files
    before = (tmp_path / "gold.tsv").read_bytes()
    result = run_cli("evaluate", "-p", output, "--html", gold, output)
    assert (result.returncode, result.stdout) == (1, "")
    assert (tmp_path / "gold.tsv").read_bytes() == before


def test_evaluate_command_prints_scores_if_html_fails(files):
    gold, output = files
    result = run_cli("evaluate", "-p", output, gold, "--html", f"{gold}/report.html")
    assert result.returncode == 1
    assert "another path for the report" in result.stderr
    assert "66.67" in result.stdout


@pytest.mark.parametrize("report_type", ["evaluation", "comparison"])
def test_html_report_is_self_contained_and_escapes_text(write_table, tmp_path, report_type):
    gold = write_table("<b>.tsv", f"a{MARKUP} N{MARKUP} k={MARKUP} l{MARKUP}\nb V -- b\n\n" * 30)
    output = write_table("<u>.tsv", f"a{MARKUP} V -- z\nb V -- b\n\n" * 30)
    if report_type == "evaluation":
        result = postil.evaluate(output, gold)
    else:
        result = postil.compare({MARKUP: gold, "other": output}, gold)
    result.write_html(path := tmp_path / "page.html")
    page = ParsedPage(path)
    assert "svg" in page.elements
    assert page.elements.isdisjoint({"img", "u", "script", "link", "iframe"})
    assert page.links <= page.ids
    assert "url(" not in page.text
    for label in f"a{MARKUP}", f"N{MARKUP}", f"l{MARKUP}", "<b>.tsv":
        assert label in page.text


@pytest.mark.parametrize("header", ["form lemma", "form morph", "form xpos"])
def test_reports_support_any_single_layer(write_table, tmp_path, header):
    gold, output = (
        write_table("g.tsv", "a p\nb q\n\n" * 30, header),
        write_table("o.tsv", "a p\nb p\n" * 30, header),
    )
    for result in postil.evaluate(output, gold), postil.compare([gold, output], gold):
        result.write_html(tmp_path / "page.html")
        assert "30 q predicted as p" in normalize_lines(result.report("all"))
        assert "50.00" in ParsedPage(tmp_path / "page.html").text


def test_comparison_of_unlike_layers_ranks_only_comparable_scores(write_table, tmp_path):
    gold = write_table("gold.tsv", "a N Sg a\nb V Pl _\nc N Pl c\n\n" * 30)
    train = write_table("train.tsv", "a N Sg a\na N Pl a\nb V Pl b\nb N Pl b")
    full = write_table("full.tsv", "a N Pl a\nb V Pl b\nc N Pl c\n" * 30)
    coarse = write_table("coarse.tsv", "a N a\nb V b\nc N c\n" * 30, "form pos lemma")
    with pytest.warns(postil.PostilWarning, match="different tag layers") as caught:
        comparison = postil.compare([full, coarse], gold, train=train)
    comparison.write_html(tmp_path / "page.html")
    report, page = comparison.report("group"), ParsedPage(tmp_path / "page.html").text
    assert str(caught[0].message) in page
    for text in report, page:
        assert "coarse.tsv (pos)" in text
        assert "token group: pos" in text
        assert "token group: tag" not in text
    assert {"all 90 100.00 100.00", "all 60 100.00 100.00"} <= set(normalize_lines(report))


def test_html_report_replaces_other_file_only_if_forced_and_never_an_input(files, tmp_path):
    gold, output = files
    (notes := tmp_path / "notes.txt").write_text("mine")
    command = "evaluate", gold, "-p", output, "--html"
    assert (run_cli(*command, notes).returncode, notes.read_text()) == (1, "mine")
    assert run_cli(*command, notes, "--force").returncode == 0
    assert "svg" in ParsedPage(notes).elements
    assert "replace this input" in run_cli(*command, output, "--force").stderr
