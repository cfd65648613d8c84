import pytest
import toy

import postil


def respell(form):
    """Return the scribe's spelling of the normalized `form`."""
    return form.replace("u", "v").replace("k", "ch").replace("î", "ij")


def write_corpus(path, seed, sentence_count, has_labels):
    header = ["form", "norm", *(["pos", "morph", "lemma"] if has_labels else [])]
    lines = ["\t".join(header)]
    for sentence in toy.generate_sentences(sentence_count, seed):
        rows = ([respell(form), form, *labels] for form, *labels in sentence)
        lines += [*("\t".join(row[: len(header)]) for row in rows), ""]
    path.write_text("\n".join(lines), "utf-8")
    return path


@pytest.fixture(scope="module", params=[False, True], ids=["norm only", "with labels"])
def directory(request, toy_corpus, tmp_path_factory):
    """A directory with `model.postil` and `test.tsv`."""
    directory = tmp_path_factory.mktemp("norm")
    train = write_corpus(directory / "train.tsv", 0, 120, request.param)
    write_corpus(directory / "test.tsv", 1, 60, request.param)
    recipe = toy_corpus / "small.toml"
    postil.train(train, output=directory / "model.postil", recipe=recipe, quiet=True)
    return directory


def test_evaluate_scores_norm_of_known_and_unknown_forms(directory):
    scores = postil.evaluate(
        directory / "model.postil", directory / "test.tsv", fields="norm"
    ).scores
    assert list(scores) == ["norm"]
    assert scores["norm"]["known"] > 99
    assert scores["norm"]["unknown"] > 70


def test_tag_with_norm_keeps_capitals_digits_and_punctuation(directory):
    tokens = postil.load(directory / "model.postil").tag("Wijpo fvnet, 12 CHVNO!", fields="norm")
    assert [token.norm for token in tokens] == ["Wîpo", "funet", ",", "12", "KUNO", "!"]


def test_annotate_keeps_input_norm_and_fills_gaps(directory, tmp_path):
    (tmp_path / "in.tsv").write_text("form\tnorm\nwijpo\tmine\nfvnet\t_\n", "utf-8")
    document = postil.read(tmp_path / "in.tsv")
    postil.load(directory / "model.postil").annotate(document, fields="norm").write(
        tmp_path / "out.tsv"
    )
    assert (tmp_path / "out.tsv").read_text("utf-8") == "form\tnorm\nwijpo\tmine\nfvnet\tfunet\n"


def test_text_output_with_norm_is_reading_text_with_source_lines(directory, tmp_path):
    (tmp_path / "in.txt").write_text("Di wijpo\nfvnet, di chvno.\n", "utf-8")
    document = postil.read(tmp_path / "in.txt")
    model = postil.load(directory / "model.postil")
    model.annotate(document, fields="norm").write(tmp_path / "out.txt", "text")
    assert (tmp_path / "out.txt").read_text("utf-8") == "Di wîpo\nfunet, di kuno.\n"


def test_norm_is_default_output_only_of_model_without_labels(directory):
    model = postil.load(directory / "model.postil")
    expected = "funet" if model.card.fields == ["norm"] else None
    assert model.tag("fvnet")[0].norm == expected


def test_model_without_normalizer_rejects_norm(toy_model):
    with pytest.raises(postil.UsageError, match="no field 'norm'"):
        postil.load(toy_model).tag("di", fields="norm")
