import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
from fastapi.testclient import TestClient
from review.utils import TEXT, list_reviewed

import postil
from postil.web.review.app import create_app

NAME = [{"pos": "NAME", "morph": "Sg", "lemma": "Baro"}]


def get_version(word):
    return {"id": word["id"], "revision": word["revision"]}


def get_page(client):
    return client.get("/api/files/1/pages/0").json()


@pytest.fixture
def client(tmp_path, toy_model):
    (tmp_path / "a.txt").write_text(TEXT * 4, "utf-8")
    with (
        postil.open_review(tmp_path / "a.txt", toy_model) as review,
        TestClient(create_app(review), "http://localhost") as client,
    ):
        yield client


def test_concurrent_decisions_on_one_word_store_only_the_first(client):
    word = get_version(get_page(client)[1])

    def post_decision(index):
        parts = [NAME[0] | {"lemma": f"lemma{index}"}]
        return client.post("/api/decide", json={"word": word, "parts": parts}).status_code

    with ThreadPoolExecutor(8) as pool:
        codes = list(pool.map(post_decision, range(8)))
    assert sorted(codes) == [200] + [409] * 7
    assert get_page(client)[1]["parts"][0]["lemma"] == f"lemma{codes.index(200)}"


def test_concurrent_decisions_queries_and_exports_succeed(client):
    words = get_page(client)

    def send_requests(word):
        yield client.post("/api/decide", json={"word": get_version(word), "parts": NAME})
        yield client.get(f"/api/words/{word['id']}")
        yield client.post("/api/export") if word["id"] % 9 == 0 else client.get("/api/state")

    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(
            lambda word: [response.status_code for response in send_requests(word)], words
        )
        assert list(responses) == [[200] * 3] * len(words)
    state = client.get("/api/state").json()
    assert (state["reviewed_count"], state["unreviewed_count"], state["queue"]) == (
        len(words),
        0,
        [],
    )


def test_malformed_requests_are_rejected_without_changes(client):
    before = get_page(client)
    word, distant = get_version(before[0]), get_version(before[5])
    posts = [
        ("decide", "{"),
        ("decide", "[" * 100_000),
        ("decide", []),
        ("decide", {"word": word, "part": NAME}),
        ("decide", {"word": word | {"id": 2**70}}),
        ("decide", {"word": word | {"id": 9999}}),
        ("decide", {"word": word, "parts": [{"pos": 3}]}),
        ("decide", {"word": word, "parts": NAME * 1000}),
        ("decide", {"word": word, "parts": [NAME[0] | {"lemma": "\ud800"}]}),
        ("decide", {"word": word, "parts": NAME, "others": [distant | {"id": 9999}]}),
        ("similar", {"word": word, "parts": []}),
        ("contexts", {"word_ids": list(range(1000))}),
        ("split", {"word": word, "offset": 2**53}),
        ("join", {"first": word, "second": word}),
        ("join", {"first": word, "second": distant}),
        ("undo", {"action_id": 1}),
        ("redo", {"action_id": "1"}),
        ("start-finetuning", {}),
        ("remove-file", {"name": "a.txt"}),
        ("export?format=../../a", {}),
        ("export?format=alto", {}),
    ]
    gets = ["words/0", "words/x", f"words/{2**70}", "files/2/pages/0", "files/1/pages/7"]
    gets += ["find", "state?queue_size=-1", "completions?field=form"]
    headers = {"content-type": "application/json"}
    responses = [client.get(f"/api/{path}") for path in gets]
    for path, body in posts:
        content = body if isinstance(body, str) else json.dumps(body)
        responses.append(client.post(f"/api/{path}", content=content, headers=headers))
    for response in responses:
        assert response.is_client_error, response.request
        assert response.json()["error"]
    assert get_page(client) == before


def test_cross_origin_requests_are_rejected(client):
    decision = {"word": get_version(get_page(client)[0])}
    foreign = {"origin": "https://elsewhere.example"}
    assert client.post("/api/decide", json=decision, headers=foreign).status_code == 403
    assert client.get("/api/state", headers={"host": "elsewhere.example"}).status_code == 400
    assert client.post("/api/decide", content=b" " * 11_000_000).status_code == 413
    assert "script-src 'self';" in client.get("/").headers["content-security-policy"]
    assert client.get("/api/state").json()["reviewed_count"] == 0


def test_source_change_is_reported_and_reloaded(client, tmp_path):
    old = get_page(client)
    client.post("/api/decide", json={"word": get_version(old[1]), "parts": NAME})
    assert not client.get("/api/status").json()["source_has_changed"]
    (tmp_path / "a.txt").write_text("ze " + TEXT * 4, "utf-8")
    assert client.get("/api/status").json()["source_has_changed"]
    client.post("/api/reload")
    assert not client.get("/api/status").json()["source_has_changed"]
    assert [word["parts"] == NAME for word in get_page(client)[:4]] == [False, False, True, False]
    assert client.post("/api/decide", json={"word": get_version(old[3])}).status_code == 200


def test_killed_server_keeps_acknowledged_decisions(start_server, tmp_path, toy_model):
    (tmp_path / "a.txt").write_text(TEXT * 10, "utf-8")
    process, address = start_server(tmp_path / "a.txt", "-m", toy_model)
    stored, has_enough = [], threading.Event()

    def post_decision(word):
        decision = {"word": get_version(word), "parts": [NAME[0] | {"lemma": str(word["id"])}]}
        with suppress(httpx.TransportError):
            stored.append(client.post("/api/decide", json=decision).json()["word_id"])
        if len(stored) >= 30:
            has_enough.set()

    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        with ThreadPoolExecutor(4) as pool:
            pool.map(post_decision, get_page(client))
            assert has_enough.wait(60)
            process.kill()
        process.wait()
    with postil.open_review(tmp_path / "a.txt") as review:
        assert {int(lemma) for _, lemma in list_reviewed(review)} >= set(stored)
        assert sum(review.get_progress()[:2]) == 180
    with closing(sqlite3.connect(review.project.path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_word_detail_and_export_have_derived_fields_of_decision(tmp_path):
    (tmp_path / "a.xml").write_text('<TEI><text><body><l n="7">ein recke</l></body></text></TEI>')
    with (
        postil.open_review(tmp_path / "a.xml", "middle-high-german") as review,
        TestClient(create_app(review), "http://localhost") as client,
    ):
        word, parts = get_page(client)[1], [{"pos": "NA", "morph": "Dat.Pl", "lemma": "wunter"}]
        client.post("/api/decide", json={"word": get_version(word), "parts": parts})
        detail = client.get(f"/api/words/{word['id']}").json()
        table = client.post("/api/export?format=tsv&fields=ref,headword").text
    assert (detail["ref"], detail["headword"]) == ("7", "wunder")
    assert detail["description"] == "noun, dative plural"
    assert "recke\t7\twunder\treviewed" in table.splitlines()
