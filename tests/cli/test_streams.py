"""What every command guarantees about its standard streams and file names."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cli_runner import run_cli

CODES = "\x1b]0;x\x07\x9b2J"
ESCAPED = "\\u001b]0;x\\u0007\\u009b2J"
COMMANDS = [
    "search {} --form *",
    "search {} --form * --count-by form,lemma",
    "info {}",
    "evaluate {} -p {}.out.tsv --by all",
    "compare {} -p {} -p {}.out.tsv --by all",
    "check {}",
]


def write_corpus(path):
    rows = [f"w{CODES}\tN{CODES}\tl{CODES}\nθεά\tV\tθεά\n\n"] * 40
    path.write_text("form\tpos\tlemma\n" + "".join(rows) + rows[0].replace("\tN", "\tV"), "utf-8")
    Path(f"{path}.out.tsv").write_text(path.read_text("utf-8").replace("\tl", "\tk"), "utf-8")
    return path


def run_process(*arguments, **options):
    command = [sys.executable, "-m", "postil", *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, timeout=120, **options)


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus.tsv")


@pytest.mark.parametrize("command", COMMANDS)
def test_text_output_escapes_control_codes(corpus, command):
    result = run_cli(*(argument.format(corpus) for argument in command.split()))
    assert ESCAPED in result.stdout
    assert set("\x1b\x07\x9b").isdisjoint(result.stdout + result.stderr)


def test_error_message_escapes_control_codes(corpus, tmp_path):
    (output := tmp_path / "other.tsv").write_text("form\tpos\na\tN\n")
    assert ESCAPED in run_cli("evaluate", corpus, "-p", output).stderr


def test_data_output_keeps_control_characters(corpus):
    [hit] = json.loads(run_cli("search", corpus, "--form", "w*", "--json", "--limit", 1).stdout)
    assert hit["form"] == f"w{CODES}"
    assert f"w{CODES}" in run_cli("search", corpus, "--form", "w*", "--tsv").stdout
    assert run_cli("convert", corpus).stdout == corpus.read_text("utf-8")


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_data_output_to_terminal_escapes_control_codes():
    reader, terminal = os.openpty()
    os.set_blocking(reader, False)
    run_process("convert", "--from", "tokens", input=CODES.encode(), stdout=terminal)
    assert ESCAPED.encode() in os.read(reader, 1000)
    os.close(reader)
    os.close(terminal)


def test_piped_output_is_utf8_under_legacy_code_page(corpus):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = run_process("search", corpus, "--pos", "V", stdout=subprocess.PIPE, env=environment)
    assert "θεά" in result.stdout.decode()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["convert {}", "search {} --form * --csv", "--version"])
def test_full_disk_gives_one_error(corpus, command):
    with Path("/dev/full").open("wb") as full:
        result = run_process(*(word.format(corpus) for word in command.split()), stdout=full)
    [message] = result.stderr.decode().splitlines()
    assert (result.returncode, "No space left" in message) == (1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
@pytest.mark.parametrize(
    "command",
    [
        *COMMANDS,
        "search {} --form * --csv",
        "evaluate {} -p {} --json --html {}.html",
        "convert {}",
    ],
)
def test_command_accepts_latin1_file_name(tmp_path, command):
    corpus = write_corpus(tmp_path / os.fsdecode(b"k\xf6nig.tsv"))
    result = run_cli(*(argument.format(corpus) for argument in command.split()))
    assert (result.returncode, bool(result.stdout)) == (0, True)
