"""Running a postil command in the test's process, which saves the interpreter's start-up."""

import io
import logging
import sys
import warnings
from subprocess import CompletedProcess

import pytest

from postil.cli import run_command


def run_cli(*arguments, stdin=""):
    """Return the exit code and the output, as `subprocess.run` does for the real command."""
    streams = {
        name: io.TextIOWrapper(io.BytesIO(content.encode()), "utf-8", write_through=True)
        for name, content in {"stdin": stdin, "stdout": "", "stderr": ""}.items()
    }

    def show_warning(message, category, filename, lineno, *_):
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        for name, value in (streams | {"argv": ["postil", *map(str, arguments)]}).items():
            patch.setattr(sys, name, value)
        patch.setattr(warnings, "showwarning", show_warning)
        patch.setattr(warnings, "formatwarning", warnings.formatwarning)
        patch.setattr(logging.getLogger("postil"), "handlers", [])
        with pytest.raises(SystemExit) as exit_info:
            run_command()
    logging.getLogger("postil").setLevel(logging.NOTSET)
    stdout, stderr = (streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr"))
    return CompletedProcess(arguments, exit_info.value.code, stdout, stderr)
