import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from postil import cli

pytestmark = pytest.mark.filterwarnings("error::postil.errors.PostilWarning")


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    """Return a function that runs the command and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    Path("texts/sub").mkdir(parents=True)
    Path("texts/a.txt").write_text("Ja")
    Path("texts/sub/b.txt").write_text("Nein")

    def convert(arguments):
        monkeypatch.setattr(sys, "argv", ["postil", "convert", *arguments.split()])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code or 0, *capsys.readouterr()

    return convert


def test_convert_several_inputs_writes_one_stdout(convert):
    output = 'form\n<text id="a">\nJa\n\n</text>\n<text id="b">\nNein\n\n</text>\n'
    assert convert("texts") == (0, output, "")


def test_convert_to_directory_mirrors_input_and_skips_outputs(convert):
    for _ in range(2):
        assert convert("texts --to csv -o texts/out") == (0, "", "")
    results = {path.as_posix(): path.read_text() for path in Path().rglob("*.csv")}
    assert results == {"texts/out/a.csv": "form\nJa\n\n", "texts/out/sub/b.csv": "form\nNein\n\n"}


@pytest.mark.parametrize(
    "arguments",
    [
        "texts/a.txt -o texts/a.txt",
        "texts/a.txt -o texts/sub/../a.txt",
        "texts -o texts/a.txt",
        "texts --to text -o texts",
        "-o texts/a.txt",
    ],
)
def test_convert_onto_input_is_refused(convert, monkeypatch, arguments):
    with Path("texts/a.txt").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        status, _, message = convert(arguments)
    assert (status, Path("texts/a.txt").read_text()) == (1, "Ja")
    assert "would replace" in message


def test_convert_colliding_output_names_is_refused(convert):
    Path("texts/a.tokens").write_text("Doch")
    assert convert("texts -o out")[0] == 1
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("missing.txt", 1, "missing.txt: There is no such file"),
        ("texts bad.tsv", 1, "bad.tsv:2: This row has 3 cells"),
        ("texts --to odt", 2, "There is no format 'odt'"),
        ("texts/a.txt --to alto", 2, "reads alto but does not write it"),
        ("texts/a.txt --encoding rot13", 2, "There is no encoding"),
        ("texts/a.txt -o a.xml", 2, "its name says XML"),
    ],
)
def test_convert_invalid_arguments_prints_one_error(convert, arguments, status, message):
    Path("bad.tsv").write_text("form\tpos\na\tb\tc\n")
    actual_status, output, messages = convert(arguments)
    assert (actual_status, output, messages.count("\n")) == (status, "", 1)
    assert message in messages


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no full device")
@pytest.mark.parametrize("command", ["convert", "info"])
def test_command_with_full_stdout_prints_one_error(tmp_path, command):
    (tmp_path / "a.txt").write_text("Ja")
    program = [sys.executable, "-c", "import postil.cli; postil.cli.main()"]
    with Path("/dev/full").open("wb") as stdout:
        arguments = [*program, command, tmp_path / "a.txt"]
        result = subprocess.run(arguments, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "No space left on device" in result.stderr
