from contextlib import ExitStack

import pytest

import postil


@pytest.fixture
def open_review(tmp_path, toy_model):
    """Return a function that opens the review of `name`, after writing any `content` to it."""
    with ExitStack() as stack:

        def open_path(name, content=None, model=toy_model, **options):
            path = tmp_path / name
            if content is not None:
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
            return stack.enter_context(postil.open_review(path, model, **options))

        yield open_path
