import json
import random
import zipfile

import pytest
import toy

import postil

RECIPES = ["hmm", "memory"]


@pytest.fixture(scope="module", params=RECIPES)
def model(request, toy_corpus):
    parts = toy_corpus / "train.tsv", toy_corpus / "dev.tsv"
    return postil.train(*parts, recipe=request.param, quiet=True)


def train_on_lines(directory, recipe, text, header=toy.HEADER):
    """Train on sentences that are written as `form/label/label form/label/label`."""
    rows = "\n\n".join(line.replace(" ", "\n").replace("/", "\t") for line in text)
    path = directory / "corpus.tsv"
    path.write_text(header + rows + "\n", "utf-8")
    return postil.train(path, path, recipe=recipe, quiet=True)


def get_results(tokens):
    return [(token.analyses, token.confidence, token.lemma_source) for token in tokens]


def test_known_word_is_disambiguated_by_context(model):
    article, pronoun = (model.tag([["di", *rest]])[0] for rest in (["baro", "dolet"], ["dolant"]))
    assert (article.pos, article.morph, article.lemma) == ("ART", "Sg", "der")
    assert (pronoun.pos, pronoun.morph, pronoun.lemma) == ("PRON", "Pl", "er")


def test_unknown_word_is_tagged_by_suffix(model, toy_corpus):
    scores = postil.evaluate(model, toy_corpus / "test.tsv").scores
    assert scores["tag"]["unknown"] > 95
    assert scores["lemma"]["known"] > 90


def test_lemma_is_a_label_with_a_source(model):
    known, unknown, contraction = model.tag([["Baro", "xyxyxo", "zem"]])
    assert (known.lemma, known.lemma_source) == ("baro", "attested")
    assert unknown.lemma in model.annotator.lexicon.lemmas
    assert unknown.lemma_source == "variant"
    assert unknown.lemma_confidence < 0.3 < 0.9 < known.lemma_confidence
    assert [(part.pos, part.lemma) for part in contraction.analyses] == [
        ("PREP", "ze"),
        ("ART", "der"),
    ]


@pytest.mark.parametrize(
    ("form", "pos", "morphs"),
    [("di", "PRON", {"Sg", "Pl"}), ("baro", "PREP", {"--"}), ("xyxyxo", "ART", {"Sg", "Pl"})],
)
def test_input_pos_constrains_tag(model, form, pos, morphs):
    tokens = [postil.Token(form, (postil.Analysis(pos=pos),)), postil.Token("baro")]
    next(model.annotator.annotate([postil.Sentence(tokens)]))
    assert tokens[0].pos == pos
    assert tokens[0].morph in morphs
    assert 0 < tokens[0].tag_confidence <= 1


def test_prediction_does_not_depend_on_batch(model):
    sentences = [[word[0] for word in words] for words in toy.generate_sentences(30, "others")]
    expected = [token for sentence in sentences for token in model.tag([sentence])]
    assert get_results(model.tag(sentences)) == get_results(expected)


def test_probabilities_in_long_sentence_do_not_underflow(model):
    tokens = model.tag([["di", "baro", "dolet", "."] * 400])
    assert {token.pos for token in tokens[::4]} == {"ART"}
    assert min(token.tag_confidence for token in tokens[::4]) > 0.5


def test_saved_model_gives_same_results(model, tmp_path):
    model.save(tmp_path / "saved.postil")
    text = "Di xyxir dolant zem wîpo. 12 ?"
    assert get_results(postil.load(tmp_path / "saved.postil").tag(text)) == get_results(
        model.tag(text)
    )


@pytest.mark.parametrize("recipe", RECIPES)
def test_probabilities_follow_training_counts(recipe, tmp_path):
    text = ["a/X/--/a b/P/--/b"] * 150 + ["a/X/--/a b/Q/--/b"] * 50
    unambiguous, ambiguous = train_on_lines(tmp_path, recipe, text).tag([["a", "b"]])
    assert unambiguous.tag_confidence > 0.97
    assert ambiguous.pos == "P"
    assert 0.65 < ambiguous.tag_confidence < 0.9


@pytest.mark.parametrize("recipe", RECIPES)
def test_tag_depends_on_trigram_context(recipe, tmp_path):
    text = ["a/A m/M x/P", "b/B m/M x/Q"] * 20
    tokens = train_on_lines(tmp_path, recipe, text, "form\tpos\n").tag([[*"amx"], [*"bmx"]])
    assert [(token.pos, token.lemma) for token in tokens[2::3]] == [("P", None), ("Q", None)]


def test_hmm_emission_depends_on_previous_tag(tmp_path):
    # After either tag, P and Q are as likely, and so is x under either: only the pair decides.
    text = ["a/A x/P", "a/A y/Q", "b/B x/Q", "b/B y/P"] * 20
    tokens = train_on_lines(tmp_path, "hmm", text, "form\tpos\n").tag([[*"ax"], [*"bx"]])
    assert [token.pos for token in tokens[1::2]] == ["P", "Q"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_partial_lemmas_without_tags_are_trained(recipe, tmp_path):
    model = train_on_lines(tmp_path, recipe, ["was/wesen ,/ gap/ ist/wesen"] * 20, "form\tlemma\n")
    assert [token.lemma for token in model.tag("ist, was")] == ["wesen", ",", "wesen"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_tables_do_not_depend_on_order_of_words_seen_once(recipe, tmp_path):
    words, archives = [f"w{i}/T{i}/l{i}" for i in range(40)], []
    for seed in range(2):
        random.Random(seed).shuffle(words)
        model = train_on_lines(tmp_path, recipe, [" ".join(words)], "form\tpos\tlemma\n")
        model.save(tmp_path / "letter.postil")
        with zipfile.ZipFile(tmp_path / "letter.postil") as archive:
            names = [n for n in archive.namelist() if n.startswith(("tag/", "lemma/", "forms"))]
            archives.append({name: archive.read(name) for name in names})
    assert len(archives[0]) >= 7
    assert archives[0] == archives[1]


@pytest.mark.parametrize("recipe", RECIPES)
def test_commands_run_without_pytorch_and_onnx(recipe, toy_corpus, tmp_path, run_postil):
    def run_command(*arguments):
        return run_postil(*arguments, without=("torch", "onnx", "onnxruntime")).stdout

    path = tmp_path / "model.postil"
    run_command("train", toy_corpus / "train.tsv", "--recipe", recipe, "-o", path)
    report = json.loads(run_command("evaluate", "-m", path, toy_corpus / "test.tsv", "--json"))
    assert report["scores"]["tag"]["all"] > 95


@pytest.mark.filterwarnings("ignore::postil.PostilWarning")
@pytest.mark.parametrize(("recipe", "original"), [("hmm", 83.59), ("memory", 78.35)])
def test_accuracy_is_within_one_point_of_original(recipe, original, shared):
    train, dev, test = (
        postil.read(shared / f"corpora/dutch/{part}/clvn.tsv", columns="form,pos,lemma,group")
        for part in ("train", "dev", "test")
    )
    model = postil.train(train, dev, recipe=recipe, quiet=True)
    assert postil.evaluate(model, test).scores["tag"]["all"] > original - 1
