import subprocess
import sys
from pathlib import Path

import pytest
import toy
from hypothesis import settings
from hypothesis.internal.conjecture import providers

import postil
from postil.document import Analysis

settings.register_profile("postil", derandomize=True, deadline=None, database=None)
settings.load_profile("postil")
# Hypothesis also draws literals from the modules loaded so far, which vary with the tests' order.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def shared():
    """The directory of other people's corpora and editions, which a plain checkout lacks."""
    directory = Path(__file__).parents[2] / "shared"
    if not (directory / "corpora").is_dir():
        pytest.skip("the corpora and sample editions are not beside this checkout")
    return directory


@pytest.fixture(scope="session")
def add_labels():
    """Return a function that labels a document with `X`, `Nom.Sg` and the lower-case form."""

    def label_sentences(sentences):
        for sentence in sentences:
            for token in sentence:
                if not token.context_only:
                    token.analyses = tuple(
                        word._replace(
                            pos=word.pos or "X",
                            morph=word.morph or "Nom.Sg",
                            lemma=word.lemma or (word.form or token.form).lower(),
                        )
                        for word in token.analyses or [Analysis()]
                    )
            yield sentence

    return lambda document, **options: document.add_transform(
        label_sentences, ("pos", "morph", "lemma"), **options
    )


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    """A directory with `small.toml` and the toy `train.tsv`, `dev.tsv` and `test.tsv`."""
    directory = tmp_path_factory.mktemp("toy")
    for seed, (split, text_count) in enumerate({"train": 10, "dev": 2, "test": 2}.items()):
        (directory / f"{split}.tsv").write_text(toy.generate_table(40, seed, text_count), "utf-8")
    (directory / "small.toml").write_text(toy.RECIPE, "utf-8")
    return directory


@pytest.fixture(scope="session")
def toy_model(toy_corpus):
    """The path of a default model trained on the toy corpus."""
    train, dev, path = (toy_corpus / name for name in ("train.tsv", "dev.tsv", "toy.postil"))
    postil.train(train, dev, output=path, recipe=toy_corpus / "small.toml", quiet=True)
    return path


@pytest.fixture(scope="session")
def run_postil():
    """Run the command in a subprocess, in which the packages `without` are missing."""

    def run(*arguments, stdin="", without=()):
        program = f"import sys; sys.modules.update(dict.fromkeys({list(without)})); "
        program += "import postil.cli; postil.cli.main()"
        command = [sys.executable, "-c", program, *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run
