import csv
from io import StringIO
from urllib.parse import urlencode

import pytest
from udapi.core.root import Root
from udapi.tool.udpipeonline import UDPipeOnline

TEXT = "Di funet zem wîpo. Di hulant."


def parse_rows(conllu):
    return [line.split("\t") for line in conllu.splitlines() if line[:1].isdecimal()]


@pytest.fixture
def process(client):
    def run_pipeline(data, **parameters):
        response = client.post("/process", data={"data": data, **parameters})
        assert response.status_code == 200, response.text
        return response.json()["result"]

    return run_pipeline


@pytest.fixture
def udapi(server_url, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return UDPipeOnline("default", server_url)


def test_udapi_client_lists_models_segments_and_tags(udapi, model):
    assert {"mine", "middle-high-german"} <= set(udapi.list_models())
    assert udapi.segment_text("Er gienc. Si\nsprâchen.") == ["Er gienc.", "Si sprâchen."]
    root = Root()
    root.text = TEXT
    first, second = udapi.tokenize_tag_parse_tree(root, resegment=True)
    assert [token.form for token in first.multiword_tokens] == ["zem"]
    assert second.descendants[1].lemma == model.tag(TEXT)[-2].lemma


def test_udapi_client_gets_one_word_per_input_word(udapi, model):
    forms = ["di", "funet", "zem", "wîpo"]
    root = Root()
    words = [root.create_child(form=form) for form in forms]
    udapi.tag_parse_tree(root)
    assert [word.lemma for word in words] == [token.lemma for token in model.tag([forms])]
    assert "+" in words[2].xpos


def test_process_accepts_query_urlencoded_and_multipart(client, udapi):
    request_data = {"tokenizer": "", "tagger": "", "data": TEXT}
    form = {"content-type": "application/x-www-form-urlencoded"}
    responses = [
        client.get("/process", params=request_data),
        client.post("/process", data=request_data),
        client.post("/process", content=f"tokenizer&tagger&data={TEXT}".encode(), headers=form),
        client.post("/process?tokenizer&tagger", files={"data": ("a", TEXT.encode("utf-8-sig"))}),
    ]
    result = udapi.perform_request(request_data)
    assert "\twîpo\t" in result
    assert [response.json()["result"] for response in responses] == [result] * 4
    assert responses[0].json()["model"] == client.get("/models").json()["default_model"]
    assert client.get("/process", params=request_data | {"model": "gmh"}).json()["acknowledgements"]


def test_process_runs_only_requested_steps(client, process):
    for off in {}, {"tagger": "none"}:
        assert {row[2] for row in parse_rows(process(TEXT, tokenizer="", **off))} == {"_"}
    response = client.post("/process", data={"data": TEXT, "tokenizer": "", "parser": ""})
    assert "no parser" in response.json()["warnings"][0]


def test_process_conllu_replaces_labels_and_keeps_other_columns(process):
    request_data = "# note\n1\treis\twrong\tX\t_\t_\t0\troot\t_\tMine=1\n\n"
    tagged = "# note\n1\treis\troi\tNOUN\t_\tCase=Nom|Number=Sing\t0\troot\t_\tMine=1\n\n"
    assert process(request_data, model="mine") == request_data
    assert process(request_data, model="mine", tagger="") == tagged
    assert process(request_data, output="vertical") == "reis\n\n"


def test_process_converts_between_horizontal_and_vertical(process):
    horizontal, vertical = "ze\u00a0dem hûs.\n#\n", "ze dem\nhûs.\n\n#\n\n"
    assert process(horizontal, input="horizontal", output="vertical") == vertical
    assert (
        process("ze dem\tX\r\nhûs.\r\n\r\n#", input="vertical", output="horizontal") == horizontal
    )


def test_process_presegmented_gives_one_sentence_per_line_with_ranges(process):
    text = "Di funet zem wîpo. Di hulant,\r\n\r\nunde\nlachete."
    result = process(text, tokenizer="presegmented;ranges", tagger="")
    assert [line[9:] for line in result.splitlines() if line.startswith("# text")] == [
        "Di funet zem wîpo. Di hulant,",
        "unde",
        "lachete.",
    ]
    tokens = [
        (row[1], row[9].split("TokenRange=")[1]) for row in parse_rows(result) if row[9] != "_"
    ]
    assert len(tokens) == 11
    assert all(text[slice(*map(int, span.split(":")))] == form for form, span in tokens)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_process_presegmented_joins_no_word_across_lines(process, line_end):
    lines = ["di baro fu-", "net zem ga¬", "sto. Di hulant", "-"]
    result = process(line_end.join(lines), tokenizer="presegmented", output="plaintext")
    assert result.splitlines() == lines


@pytest.mark.parametrize(
    ("request_data", "expected_message"),
    [
        ({"tagger": ""}, "data is missing"),
        ({"data": "a", "tokenizer": "", "model": "czech"}, "no model named"),
        ({"data": "a", "tokenizer": "", "output": "epe"}, "no output format"),
        ({"data": "not conllu", "tagger": ""}, "ten fields"),
        ({"data": "künec".encode("cp1252"), "tokenizer": ""}, "not UTF-8"),
    ],
)
def test_process_error_is_plain_text(client, request_data, expected_message):
    response = client.get(f"/process?{urlencode(request_data)}")
    assert response.status_code == 400
    assert response.headers["content-type"].startswith("text/plain")
    assert expected_message in response.text


def test_pyrrha_returns_table_to_allowed_origin(client, model):
    text, origin = 'Di funet " zem \\ wîpo. Di hulant.', "https://pyrrha.example"
    response = client.post(
        "/pyrrha/default", files={"data": (None, text)}, headers={"origin": origin}
    )
    assert response.headers["access-control-allow-origin"] == origin
    assert response.text.startswith("token\tlemma\tmorph\tpos\n")
    rows = csv.reader(
        StringIO(response.text), delimiter="\t", quoting=csv.QUOTE_NONE, escapechar="\\"
    )
    assert list(rows)[1:] == [[t.form, t.lemma, t.morph, t.pos] for t in model.tag(text)]


def test_pyrrha_maps_ud_layers_to_its_columns(client):
    response = client.post("/pyrrha/mine/", files={"data": (None, "Li")}, follow_redirects=True)
    assert response.text.splitlines()[1] == "Li\tle\tCase=Nom\tDET"
    assert client.post("/pyrrha", data={"data": ""}).text == "token\tlemma\tmorph\tpos\n"
