import io

import pytest

from postil import formats


@pytest.fixture(scope="session")
def read_data():
    """Return a function that opens text or bytes as a file called `name`."""

    def read_data(data, name="input", format=None, **options):
        stream = io.BytesIO(data.encode() if isinstance(data, str) else data)
        stream.name = name
        return formats.read(stream, format, **options)

    return read_data


@pytest.fixture(scope="session")
def serialize():
    """Return a function that writes a document to text, or to bytes if it is a workbook."""

    def serialize(document, format=None, **options):
        stream = io.BytesIO()
        document.write(stream, format, **options)
        data = stream.getvalue()
        return data if data.startswith(b"PK\x03\x04") else data.decode()

    return serialize


@pytest.fixture(scope="session")
def list_tokens():
    """Return a function that lists each sentence's forms, or tuples of the form and `fields`."""

    def list_tokens(document, *fields):
        return [
            [(t.form, *(getattr(t, field) for field in fields)) if fields else t.form for t in s]
            for s in document.stream()
        ]

    return list_tokens
