import json

import pytest

import postil

SENTENCE = ["di", "baro", "wolfrant", "ze", "zwergir", "."]
UNCERTAIN = [["di", "baro", "funet", "ze", "zwirbelaerir", "."]]


@pytest.fixture(scope="module")
def hmm_path(toy_corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("lexicon") / "hmm.postil"
    postil.train(toy_corpus / "train.tsv", output=path, recipe="hmm", quiet=True)
    return path


@pytest.fixture
def load_with_lexicon(tmp_path):
    def load_model(model, content, name="words.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return postil.load(model, lexicon=tmp_path / name, **options)

    return load_model


def test_similar_headword_replaces_generated_lemma_only(load_with_lexicon, toy_model, model):
    before = model.tag(UNCERTAIN)
    headwords = [*model.annotator.lexicon.lemmas, "zwirbellaero"]
    after = load_with_lexicon(toy_model, "\n".join(headwords)).tag(UNCERTAIN)
    assert before[4].lemma_source == "generated"
    assert (after[4].lemma, after[4].lemma_source) == ("zwirbellaero", "dictionary")
    assert [(t.lemma, t.lemma_source) for t in after[:4]] == [
        (t.lemma, t.lemma_source) for t in before[:4]
    ]


def test_irrelevant_lexicon_changes_nothing(load_with_lexicon, toy_model, model):
    assert load_with_lexicon(toy_model, "episcopus\nmonasterium\n").tag(UNCERTAIN) == model.tag(
        UNCERTAIN
    )


@pytest.mark.parametrize("system", ["hmm_path", "toy_model"])
def test_listed_form_gets_listed_analysis(load_with_lexicon, request, system):
    table = "form\tpos\tmorph\tlemma\nZwergir\tN\tSg\ttwerc\nbaro\t\t\tbero\n"
    tokens = load_with_lexicon(request.getfixturevalue(system), table).tag([SENTENCE])
    assert (tokens[4].lemma, tokens[4].morph, tokens[4].lemma_source) == (
        "twerc",
        "Sg",
        "dictionary",
    )
    assert (tokens[1].lemma, tokens[1].pos) == ("bero", "N")


def test_ambiguous_listed_form_is_resolved_by_context(load_with_lexicon, hmm_path):
    model = load_with_lexicon(hmm_path, "form,lemma,pos\ndi,the,ART\ndi,he,PRON\n", "words.csv")
    tokens = model.tag([["di", "baro", "dolet", "."], ["di", "dolet", "."]])
    assert (tokens[0].lemma, tokens[4].lemma) == ("the", "he")


def test_headword_pos_constrains_unknown_word(load_with_lexicon, hmm_path):
    sentence = [["di", "baro", "Gamuret", "."]]
    assert postil.load(hmm_path).tag(sentence)[2].pos != "N"
    token = load_with_lexicon(hmm_path, "Gamuret N\n").tag(sentence)[2]
    assert (token.pos, token.lemma) == ("N", "Gamuret")


def test_input_lemma_overrides_lexicon(load_with_lexicon, hmm_path, tmp_path):
    (tmp_path / "given.tsv").write_text("form\tlemma\nbaro\town\nbaro\t_\n")
    model = load_with_lexicon(hmm_path, "form\tlemma\nbaro\tbero\n", strict=True)
    tokens = model.annotate(postil.read(tmp_path / "given.tsv")).sentences[0]
    assert [token.lemma for token in tokens] == ["own", "bero"]


def test_strict_mode_respells_listed_lemmas_and_marks_others(load_with_lexicon, toy_model):
    headwords = ["der", "er", "ze", "fûnen"]
    strict_model = load_with_lexicon(toy_model, "\n".join(headwords), strict=True)
    tokens = strict_model.tag(UNCERTAIN)
    assert " ".join(t.lemma for t in tokens) == "der <unknown> fûnen ze <unknown> ."
    assert [t.lemma_source for t in tokens[:3]] == ["attested", "unlisted", "dictionary"]
    assert (tokens[1].lemma_confidence, tokens[1].pos) == (0, "N")
    tokens = strict_model.tag("di di zwerg ze di di.", runners_up=3)
    nbest_lemmas = {entry.lemma for token in tokens for entry in token.runners_up}
    assert nbest_lemmas
    assert nbest_lemmas <= {*headwords, "ze+der"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.csv",
            "\ufeffMy glossary;;\r\n\r\nLemma;Wortform;Notiz\r\ntwerg;zwergir;a, b\r\n;;\r\n",
        ),
        ("a.csv", '"form","lemma"\n"zwergir","twerg"\n'),
        ("a.txt", "# a comment\nword\theadword\tgloss\n zwergir \ttwerg\tdwarf\n"),
        ("a.tsv", '"form"\t"headword"\n"zwergir"\t"twerg"\n'),
        ("a.conllu", "1\tzwergir\ttwerg\t_\t_\t_\t_\t_\t_\t_\n\n"),
    ],
)
def test_lexicon_in_common_file_layouts_is_read(load_with_lexicon, hmm_path, name, content):
    assert load_with_lexicon(hmm_path, content, name).tag([SENTENCE])[4].lemma == "twerg"


@pytest.mark.parametrize(
    "content",
    ["zwergir\ttwerg\n", "zwergir;N;twerg\n", "zwergir twerg N\n", "zwergir\tN twerg\tV twergen\n"],
)
def test_lexicon_without_header_warns_with_inferred_columns(load_with_lexicon, hmm_path, content):
    with pytest.warns(postil.PostilWarning, match="is read as form, .*lemma"):
        assert load_with_lexicon(hmm_path, content).tag([SENTENCE])[4].lemma == "twerg"


def test_lexicon_in_workbook_is_read(hmm_path, tmp_path):
    (tmp_path / "a.tsv").write_text("form\tlemma\nzwergir\ttwerg\n")
    postil.read(tmp_path / "a.tsv").write(tmp_path / "a.xlsx")
    assert postil.load(hmm_path, lexicon=tmp_path / "a.xlsx").tag([SENTENCE])[4].lemma == "twerg"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n\n", "no entries"),
        ("form\tlemma\nbaro\t\n", "has a lemma"),
        ("künec\n".encode("cp1252"), "words.txt:1: .* Save the lexicon as UTF-8"),
        ("".join(f"baro\tbar{end}\n" for end in "aeiou"), "lemmas before its forms"),
    ],
)
def test_invalid_lexicon_raises_error_with_cause(load_with_lexicon, hmm_path, content, message):
    with pytest.raises(postil.InputError, match=message):
        load_with_lexicon(hmm_path, content)


def test_commands_accept_lexicon_options(run_postil, hmm_path, toy_corpus, tmp_path):
    gold, lexicon_path = toy_corpus / "test.tsv", tmp_path / "words.txt"
    lexicon_path.write_text("baro\nder\n")
    options = "-m", hmm_path, "--lexicon", lexicon_path, "--strict-lexicon"
    rows = run_postil("tag", *options, stdin="di baro dolet.").stdout.splitlines()
    assert [row.split("\t")[-1] for row in rows[1:4]] == ["der", "baro", "<unknown>"]
    scores = json.loads(
        run_postil("evaluate", "-m", hmm_path, "--lexicon", gold, gold, "--json").stdout
    )
    assert scores["scores"]["lemma"]["unknown"] == 100
    assert run_postil("tag", "-m", hmm_path, "--strict-lexicon", stdin="di").returncode == 2


def test_strict_mode_finds_headword_through_forms_of_lemma(load_with_lexicon, tmp_path):
    rows = [
        "berc\tN\tberg",
        "berge\tN\tberg",
        "tagen\tN\ttagad",
        "tagete\tV\ttagen",
        "ist\tV\twas",
        "",
    ]
    (train := tmp_path / "train.tsv").write_text("form\tpos\tlemma\n" + "\n".join(rows * 8))
    postil.train(train, train, output=tmp_path / "m.postil", recipe="hmm", quiet=True)
    model = load_with_lexicon(tmp_path / "m.postil", "berc\ntagen\nist\n", strict=True)
    tokens = model.tag([["berge", "tagen", "ist"]])
    assert [token.lemma for token in tokens] == ["berc", "<unknown>", "<unknown>"]


def test_strict_mode_adds_final_vowel_only_to_uninflected_lemma(load_with_lexicon, tmp_path):
    rows = ["umb\tP\tumb", "umbe\tP\tumb", "rat\tN.Sg\trat", "rate\tN.Pl\trat", ""]
    (train := tmp_path / "train.tsv").write_text("form\tpos\tlemma\n" + "\n".join(rows * 8))
    postil.train(train, train, output=tmp_path / "m.postil", recipe="hmm", quiet=True)
    model = load_with_lexicon(tmp_path / "m.postil", "umbe\nrate\n", strict=True)
    assert [token.lemma for token in model.tag([["umb", "rat"]])] == ["umbe", "<unknown>"]
