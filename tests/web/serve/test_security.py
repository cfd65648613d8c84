import gzip
import json
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO
from select import select
from urllib.parse import urlsplit

import pytest

import postil

JSON = {"content-type": "application/json"}
TEI = "<TEI><text><body><p>{}</p></body></text></TEI>"


@pytest.fixture
def start_request(server_url):
    """Open a connection and send the start of a request."""
    with ExitStack() as connections:

        def connect(length, start, path="/api/tag"):
            address = ("127.0.0.1", urlsplit(server_url).port)
            connection = connections.enter_context(socket.create_connection(address, 60))
            head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
            connection.sendall(f"{head}Content-Type: application/json\r\n\r\n".encode() + start)
            return connection

        yield connect


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "TAG.example", "origin": "https://tag.example"}, 200),
        ({"host": "other.example"}, 400),
        ({"host": "127.0.0.1.other.example"}, 400),
        ({"host": "other.example@localhost"}, 400),
        ({"origin": "https://pyrrha.example", "sec-fetch-site": "cross-site"}, 200),
        ({"origin": "https://pyrrha.example.org"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
    ],
)
def test_server_accepts_only_allowed_hosts_and_origins(client, headers, status):
    response = client.get("/models", headers=headers)
    assert response.status_code == status
    assert "default-src 'none'" in response.headers["content-security-policy"]
    is_named = headers.get("origin") == "https://pyrrha.example"
    assert ("access-control-allow-origin" in response.headers) == is_named


def test_preflight_succeeds_only_for_allowed_origin(client):
    preflight = {"access-control-request-method": "POST", "access-control-request-headers": "x-own"}
    for origin, status in ("https://pyrrha.example", 200), ("https://other.example", 403):
        assert (
            client.options("/api/tag", headers={"origin": origin, **preflight}).status_code
            == status
        )


@pytest.mark.parametrize("path", ["/api/tag", "/api/file", "/process", "/pyrrha"])
def test_oversized_request_is_rejected_with_or_without_content_length(client, path):
    content_type = (
        JSON if path == "/api/tag" else {"content-type": "application/x-www-form-urlencoded"}
    )
    chunks = [b"data=", *[b"a" * 100_000] * 30]
    for content in b"".join(chunks), iter(chunks):
        response = client.post(path, content=content, headers=content_type)
        assert response.status_code == 413
        assert "at most 1 MB" in response.text


def test_oversized_content_length_is_rejected_before_body(start_request):
    assert start_request(10**12, b"").recv(12) == b"HTTP/1.1 413"


def test_concurrent_large_requests_get_503_and_small_ones_succeed(start_request, client):
    connections = [start_request(1_000_000, b" " * 999_000) for _ in range(12)]
    readable, _, _ = select(connections, [], [], 60)
    assert readable[0].recv(12) == b"HTTP/1.1 503"
    assert client.post("/api/tag", json={"text": "sprach"}).status_code == 200


def test_token_count_and_length_are_limited(client):
    response = client.post("/process", data={"data": "a b\n" * 25_001, "input": "horizontal"})
    assert (response.status_code, "50,000 tokens" in response.text) == (413, True)
    response = client.post("/api/tag", json={"text": "a" * 10_001, "model": "auto"})
    assert (response.status_code, "10,000 characters" in response.text) == (413, True)


def test_upload_expansion_is_limited(upload_file):
    blank = " " * 200_000
    entities = f'<!DOCTYPE TEI [<!ENTITY a "{blank}">]>' + TEI.format("&a;" * 30)
    postil.read(BytesIO(b"sprach")).write(workbook := BytesIO(), "xlsx")
    with zipfile.ZipFile(workbook, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", blank * 30)
    compressed = gzip.compress(blank.encode() * 30)
    for name, contents in (
        ("a.gz", compressed),
        ("a.xml", entities),
        ("a.xlsx", workbook.getvalue()),
    ):
        assert "limit of 5 MB" in upload_file(name, contents).json()["problem"]


def test_upload_cannot_read_server_files(upload_file, tmp_path):
    (dtd := tmp_path / "private.dtd").write_text('<!ENTITY word "tougen">')
    relative = "../" * 20 + dtd.as_posix().lstrip("/")
    doctypes = [
        f'SYSTEM "{relative}"',
        f'SYSTEM "{dtd.as_uri()}"',
        f'[<!ENTITY % all SYSTEM "{relative}"> %all;]',
        f'[<!ENTITY word SYSTEM "{relative}">]',
    ]
    editions = [f"<!DOCTYPE TEI {doctype}>" + TEI.format("&word;") for doctype in doctypes]
    (local := tmp_path / "edition.xml").write_text(editions[0])
    assert postil.read(local).sentences[0].tokens[0].form == "tougen"
    for edition in editions:
        response = upload_file(str(local), edition, to="json")
        assert (response.status_code, "tougen" in response.text) == (400, False)

    postil.read(BytesIO(b"sprach")).write(clean := BytesIO(), "xlsx")
    with zipfile.ZipFile(clean) as old, zipfile.ZipFile(workbook := BytesIO(), "w") as new:
        for name in old.namelist():
            part = old.read(name).decode().replace('name="tokens"', 'name="&word;"')
            new.writestr(name, f"<!DOCTYPE a {doctypes[0]}>" + part.partition("?>")[2])
    response = upload_file("a.xlsx", workbook.getvalue(), to="json")
    assert (response.status_code, "did not come with it" in response.text) == (400, True)


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        (b"", "required"),
        (b'{"text": ', "Expecting value"),
        (b'{"text": "k\xfcnec"}', "pars"),
        (b"[" * 100_000, "pars"),
        (b'{"text": "\\ud800"}', "body.text"),
        (b'{"sentences": [["\\ud800"]]}', "body.sentences.0.0"),
        (b'{"text": "a", "\\ud800": 1}', "body"),
        (b'{"text": "a", "modell": "gmh"}', "body.modell"),
        (b'{"text": "a", "sentences": []}', "either text or sentences"),
        (b'{"sentences": ["er sprach"]}', "body.sentences.0"),
        (b'{"sentences": [["er", ""]]}', "body.sentences.0.1"),
        (b'{"text": "a", "runners_up": NaN}', "body.runners_up"),
        (b'{"text": "a", "runners_up": 99}', "body.runners_up"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_malformed_json_body_reports_cause(client, body, expected_message):
    response = client.post("/api/tag", content=body, headers=JSON)
    assert response.status_code in (400, 422)
    assert expected_message in response.json()["error"]


def test_misplaced_option_is_rejected(client, upload_file):
    assert "Content-Type" in client.post("/api/tag", content='{"text": "a"}').json()["remedy"]
    assert "body" in client.post("/api/tag?model=mine", json={"text": "a"}).json()["remedy"]
    assert "to=json" in upload_file("a.txt", "a", runners_up=1).json()["error"]


@pytest.mark.parametrize(
    "options",
    [
        {"from": "docx"},
        {"from": "xlsx"},
        {"from": "tei"},
        {"to": "alto"},
        {"encoding": "zlib"},
        {"encoding": "a\0"},
        {"encoding": "undefined"},
        {"encoding": "idna"},
        {"encoding": "unicode_escape"},
        {"from": "tsv", "columns": ",,"},
        {"dialect": "x"},
        {"to_dialect": "x"},
    ],
    ids=str,
)
def test_invalid_option_gives_400(upload_file, options):
    assert upload_file("a.txt", "künec \\ud800\n", **options).status_code == 400


def test_unusable_encoding_is_rejected(client, upload_file):
    declared = '<?xml version="1.0" encoding="idna"?>' + TEI.format("künec")
    assert "idna" in upload_file("a.xml", declared).json()["problem"]
    response = client.post("/pyrrha", files={"data": ("a.txt", "künec".encode("cp1252"))})
    assert "not UTF-8" in response.json()["problem"]


@pytest.mark.parametrize("path", ["/api/file", "/process", "/pyrrha"])
def test_malformed_multipart_gives_client_error(client, path):
    for content_type in "multipart/form-data", "multipart/form-data; boundary=x":
        for body in b"\xff\x00", b"--x\r\nno header\r\n\r\n", b"--x\r\nA: b\r\n\r\nc\r\n--x--":
            response = client.post(path, content=body, headers={"content-type": content_type})
            assert response.status_code in (400, 422)


def test_upload_is_deleted_after_response(upload_file, client, spool_directory):
    for contents, status in (TEI.format("er"), 200), (TEI.format("<er>"), 400), ("%PDF-", 400):
        assert upload_file("a.xml", contents).status_code == status
        client.get("/models")
        assert not [path for path in spool_directory.rglob("*") if path.is_file()]


def test_server_survives_client_disconnects(start_request, client):
    body = json.dumps({"text": "di funet. " * 15_000}).encode()
    start_request(len(body), body).close()
    for path in "/api/tag", "/api/file", "/process", "/pyrrha":
        start_request(len(body), body[:100], path).close()
    assert client.post("/api/tag", json={"text": "sprach"}).status_code == 200


def test_concurrent_clients_get_separate_results_and_warnings(client):
    texts = ["di baro funet ze lanto. ", "Quarum unam incolunt omnes Belgae aliam. "]
    bodies = [{"text": texts[n % 2] * (20 + n)} for n in range(8)] + [{"text": 1}]

    def post_body(body):
        return client.post("/api/tag", json=body).json()

    sequential = list(map(post_body, bodies))
    assert [bool(response["warnings"]) for response in sequential[:2]] == [False, True]
    with ThreadPoolExecutor(24) as executor:
        assert list(executor.map(post_body, bodies * 5)) == sequential * 5


def test_serve_startup_failure_reports_cause(run_postil, server_url):
    for arguments, without, expected_message in (
        (["--port", urlsplit(server_url).port], (), "is in use"),
        (["--allow-origin", "*"], (), "is not an origin"),
        (["-m", "missing.postil"], (), "missing.postil"),
        ([], ["fastapi"], "pip install '.[web]'"),
    ):
        result = run_postil("serve", *arguments, without=without)
        assert result.returncode
        assert expected_message in result.stderr
