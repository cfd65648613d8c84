"""The pages and HTTP interfaces. Importing this without the `web` extra says how to get it."""

from importlib.util import find_spec

from postil.errors import PostilError, format_install_hint

for _package in ("fastapi", "uvicorn", "python_multipart"):
    if find_spec(_package) is None:
        raise PostilError(
            f"This command needs {_package}, which is not installed.",
            format_install_hint("web"),
        )
