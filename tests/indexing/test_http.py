from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import postil
from postil.web.serve.app import create_app

FROZEN_MODEL = Path(__file__).parents[1] / "fixtures" / "models" / "default.postil"
TEXT = "di gasto dolet zem roso.\ndi fünet."


@pytest.fixture(scope="module")
def client():
    app = create_app([str(FROZEN_MODEL)], hosts=(), origins=(), max_megabytes=1)
    with TestClient(app, base_url="http://localhost") as client:
        yield client


@pytest.mark.parametrize("suffix", ["html", "docx"])
def test_index_route_returns_the_bytes_of_the_command(client, tmp_path, suffix):
    (path := tmp_path / "song.txt").write_text(TEXT, "cp1252")
    output = tmp_path / f"index.{suffix}"
    postil.index(postil.read(path, encoding="cp1252"), output, model=FROZEN_MODEL)
    options = {"to": suffix, "encoding": "cp1252", "from": "text"}
    files = {"file": (path.name, path.read_bytes())}
    response = client.post("/api/index", files=files, data=options)
    assert response.content == output.read_bytes()
    assert response.headers["Content-Disposition"].endswith(output.name)


@pytest.mark.parametrize(
    ("options", "expected"), [({"to": "pdf"}, "html, xml"), ({"groups": "true"}, "groups")]
)
def test_index_route_invalid_option_is_refused(client, options, expected):
    response = client.post("/api/index", files={"file": ("a.txt", TEXT.encode())}, data=options)
    assert response.is_client_error
    assert expected in response.json()["error"]
