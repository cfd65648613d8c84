import gzip
import json
import re
from io import BytesIO

import pytest

import postil
from postil.web.serve.schemas import TagResponse

TEXT = 'di baro funet zem gasto: "di <wîpir> hulant."\n\ndi dolet ze lanto.'
LATIN = "Gallia est omnis divisa in partes tres, quarum unam incolunt Belgae, aliam Aquitani. " * 4
TEI = '<TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body><p>{}</p></body></text></TEI>'


def get_tokens(response):
    assert response.status_code == 200, response.text
    TagResponse.model_validate_json(response.content, strict=True, extra="forbid")
    return [token for sentence in response.json()["sentences"] for token in sentence["tokens"]]


def test_tag_route_matches_python_api(client, model):
    response = client.post("/api/tag", json={"text": TEXT, "runners_up": 2})
    tokens, expected = get_tokens(response), model.tag(TEXT, runners_up=2)
    assert response.json()["model"] == "default"
    assert response.json()["warnings"] == []
    assert any(token.runners_up for token in expected)
    for token, expected_token in zip(tokens, expected, strict=True):
        assert TEXT[token["start"] : token["end"]] == token["form"] == expected_token.form
        for field in "pos", "morph", "lemma", "lemma_source", "space_after":
            assert token[field] == getattr(expected_token, field)
        for field in "confidence", "tag_confidence", "lemma_confidence":
            assert token[field] == pytest.approx(getattr(expected_token, field), abs=1e-4)
        others = [(other["pos"], other["lemma"]) for other in token.get("runners_up", ())]
        assert others == [(other.pos, other.lemma) for other in expected_token.runners_up]
    contraction = next(token for token in tokens if token["form"] == "zem")
    assert "+".join(part["pos"] for part in contraction["analyses"]) == contraction["pos"]


def test_tag_route_preserves_input_tokens_and_sentences(client):
    sentences = [["#", "_", "ze dem", " ", "a\tb\n", '"\\', "😀"], [], ["er", "sprach"] * 2001, []]
    response = client.post("/api/tag", json={"sentences": sentences})
    assert all(token["pos"] for token in get_tokens(response))
    assert [
        [t["form"] for t in sentence["tokens"]] for sentence in response.json()["sentences"]
    ] == sentences


def test_model_is_selected_by_name_language_code_or_auto(client):
    listed = client.get("/api/models").json()
    assert listed["default"] == "default"
    assert {"auto", "mine", "middle-high-german"} <= {model["name"] for model in listed["models"]}
    text = "Dô sprach der künec zem ritter."
    selected = postil.load("auto").chosen_for(text).card.name
    for name, expected in ("GMH", "middle-high-german"), ("auto", selected):
        response = client.post("/api/tag", json={"text": text, "model": name})
        assert response.json()["model"] == expected
    (token,) = get_tokens(client.post("/api/tag", json={"text": "reis", "model": "mine"}))
    assert (token["upos"], token["lemma"]) == ("NOUN", "roi")


def test_describe_adds_tag_in_words(client):
    body = {"sentences": [["der", "künec"]], "model": "gmh", "describe": True}
    model = postil.load("gmh")
    expected = [model.tag_mapping.describe_tag(t.analyses) for t in model.tag(body["sentences"])]
    assert [
        token["description"] for token in get_tokens(client.post("/api/tag", json=body))
    ] == expected


def test_model_path_in_request_is_rejected(client, ud_model_path):
    response = client.post("/api/tag", json={"text": "reis", "model": str(ud_model_path)})
    assert response.status_code == 400
    assert "no model named" in response.json()["problem"]
    assert "mine" in response.json()["remedy"]


def test_language_mismatch_is_reported_in_every_response(client, upload_file):
    for _ in range(2):
        (warning,) = client.post("/api/tag", json={"text": LATIN}).json()["warnings"]
        assert "model default" in warning
    (warning,) = json.loads(upload_file("bellum.txt", LATIN).headers["postil-warnings"])
    assert warning.startswith("bellum.txt: ")


@pytest.mark.parametrize(
    ("name", "contents", "options", "result"),
    [
        ("mære.xml", TEI.format("Er <hi>spr</hi>ach.").encode(), {}, "m%C3%A6re.xml"),
        ("a.txt.gz", gzip.compress(TEXT.encode()), {"to": "conllu"}, "a.conllu"),
        ("a.tsv.gz", gzip.compress(b"form\tnote\nsprach\tx\n"), {}, "a.tsv"),
        ("../up/a.txt", "künec".encode("cp1252"), {"encoding": "cp1252", "to": "xlsx"}, "a.xlsx"),
        ("pasted", TEI.format("sprach").encode(), {}, "pasted.tei.xml"),
        ("empty.txt", b"", {}, "empty.tsv"),
    ],
    ids=["tei", "to conllu", "packed table", "to xlsx", "no suffix", "empty"],
)
def test_file_route_matches_python_api(upload_file, model, name, contents, options, result):
    response = upload_file(name, contents, confidence=True, groups=True, **options)
    document = postil.read(BytesIO(contents), encoding=options.get("encoding"))
    tagged = model.annotate(document, confidence=True, groups=True)
    tagged.write(expected := BytesIO(), options.get("to"))
    assert response.content == expected.getvalue()
    assert response.headers["content-disposition"].endswith(f"UTF-8''{result}")
    assert response.headers["postil-model"] == "default"


def test_file_route_keeps_labels_unless_overwrite(upload_file):
    table = "sprach\tmine\n"
    options = {"from": "tsv", "columns": "form,lemma", "to": "json"}
    assert get_tokens(upload_file("a", table, **options))[0]["lemma"] == "mine"
    assert get_tokens(upload_file("a", table, overwrite=True, **options))[0]["lemma"] != "mine"


def test_file_route_with_token_limit_reports_truncation(upload_file):
    for first, count, is_whole in (4, 6, False), (9, 9, True):
        response = upload_file("a.txt", "Er sprach. " * 3, to="json", first=first)
        assert (len(get_tokens(response)), response.json()["is_whole"]) == (count, is_whole)


def test_file_route_error_names_file_and_line(upload_file):
    response = upload_file("bad.xml", TEI.format("er\n<hi>sprach"))
    assert response.status_code == 400
    assert (response.json()["file"], response.json()["line"]) == ("bad.xml", 2)


def test_docs_page_lists_all_routes_without_external_links(client):
    api = client.get("/openapi.json").json()
    assert {"/api/tag", "/api/file", "/models", "/process", "/pyrrha/{model}"} <= set(api["paths"])
    page = client.get("/docs").text
    assert all(f"<code>{path}</code>" in page for path in api["paths"])
    assert "runners_up" in page
    links = re.findall(r'(?:href|src)="([^"#]+)"', page + client.get("/").text)
    assert not [link for link in links if "//" in link]
    assert {client.get(link).status_code for link in links} == {200}


@pytest.mark.parametrize("fields", ["lemma,ref", ["lemma", "ref"]])
def test_tag_route_returns_only_selected_fields(client, fields):
    response = client.post("/api/tag", json={"text": "di baro\nfunet", "fields": fields})
    assert response.json()["fields"] == ["lemma", "ref"]
    token = get_tokens(response)[-1]
    assert (token["lemma"], token["ref"], "pos" in token) == ("funen", "2", False)
    assert client.post("/api/tag", json={"text": "di", "fields": "upos"}).status_code == 400
