import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import postil

FROZEN_MODEL = Path(__file__).parents[2] / "fixtures" / "models" / "default.postil"
TREEBANK = """\
1	Li	le	DET	_	Case=Nom	_	_	_	_
2	reis	roi	NOUN	_	Case=Nom|Number=Sing	_	_	_	_
3	dort	dormir	VERB	_	_	_	_	_	_

1	prince	prinċe	NOUN	_	Case=Nom	_	_	_	_

"""


@pytest.fixture(scope="session")
def ud_model_path(tmp_path_factory):
    """A model with CoNLL-U's layers, which the server has as `mine`."""
    directory = tmp_path_factory.mktemp("own")
    (corpus := directory / "corpus.conllu").write_text(TREEBANK * 20, "utf-8")
    postil.train(corpus, corpus, output=directory / "mine.postil", recipe="hmm", quiet=True)
    return directory / "mine.postil"


@pytest.fixture(scope="session")
def spool_directory(tmp_path_factory):
    """The server's directory for temporary files."""
    return tmp_path_factory.mktemp("spool_directory")


@pytest.fixture(scope="session")
def server_url(ud_model_path, spool_directory):
    """The address of `postil serve`. Whatever the tests send, its log must stay empty."""
    options = ["--port", "0", "-m", FROZEN_MODEL, "-m", ud_model_path, "--max-size", "1"]
    options += [
        "--allow-origin",
        "https://Pyrrha.example/corpus/new",
        "--allow-host",
        "tag.example",
    ]
    command = [sys.executable, "-m", "postil", "serve", *options]
    env = os.environ | {"TMPDIR": str(spool_directory)}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            first_line = process.stderr.readline()
            address = re.search(r"http://127\.0\.0\.1:\d+", first_line)
            assert address, first_line
            yield address[0]
        finally:
            process.send_signal(signal.SIGINT)
            log = process.stderr.read()
    assert (process.returncode, log) == (0, "")


@pytest.fixture(scope="session")
def client(server_url):
    with httpx.Client(base_url=server_url, trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture(scope="session")
def upload_file(client):
    def post_file(name, contents, **options):
        contents = contents.encode() if isinstance(contents, str) else contents
        return client.post("/api/file", files={"file": (name, contents)}, data=options)

    return post_file


@pytest.fixture(scope="session")
def model():
    """The server's default model, which is named `default` and tags the toy language."""
    return postil.load(FROZEN_MODEL)
