import hashlib
import io
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import folia.main as folia
import pytest
from cli_runner import run_cli

import postil

MODEL_PATH = Path(__file__).parents[1] / "fixtures/models/hmm.postil"
DIGEST = hashlib.sha256(MODEL_PATH.read_bytes()).hexdigest()
CREDIT = 'Müller & <Söhne>\n"1901"'
TEI = (
    '<?xml version="1.0" encoding="{}"?><t:TEI xmlns:t="http://www.tei-c.org/ns/1.0"><t:teiHeader>'
    "<t:fileDesc/><t:profileDesc/></t:teiHeader><t:text><t:body><t:p>di wîpo funet.</t:p></t:body>"
    "</t:text></t:TEI>"
)


@pytest.fixture
def model():
    model = postil.load(MODEL_PATH)
    model.card = replace(model.card, credit=CREDIT)
    return model


def tag_bytes(model, data, to=None):
    output = io.BytesIO()
    model.annotate(postil.read(io.BytesIO(data)), provenance=True).write(output, to)
    return output.getvalue()


@pytest.mark.parametrize("to", ["conllu", "tei", "folia"])
def test_provenance_is_recorded_once_and_keeps_tokens(model, to):
    data = tag_bytes(model, b"di baro funet.", to)
    assert data.count(DIGEST.encode()) == 1
    assert tag_bytes(model, data) == data
    tokens = postil.read(io.BytesIO(data)).sentences[0].tokens
    assert [token.form for token in tokens] == ["di", "baro", "funet", "."]


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1", "utf-16"])
def test_tei_provenance_follows_prefix_and_encoding(model, encoding):
    header = ElementTree.fromstring(tag_bytes(model, TEI.format(encoding).encode(encoding)))[0]
    names = [child.tag.partition("}")[2] for child in header]
    assert names == ["fileDesc", "encodingDesc", "profileDesc"]
    entries = {item.get("n"): item.text for item in header.findall(".//{*}application/{*}p")}
    assert (entries["model_sha256"], entries["model_credit"]) == (DIGEST, " ".join(CREDIT.split()))


def test_folia_provenance_appends_second_model_as_valid_processor(model):
    other = postil.load(MODEL_PATH.with_name("memory.postil"))
    data = tag_bytes(other, tag_bytes(model, b"di baro funet.", "folia"))
    processors = folia.Document(string=data).provenance
    names = [processor.metadata["model"] for processor in processors if processor.name == "postil"]
    assert names == [model.card.name, other.card.name]


def test_cli_records_provenance_of_concatenated_files(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("di baro funet.")
    result = run_cli("tag", "-m", MODEL_PATH, tmp_path, "--to", "conllu", "--provenance")
    assert result.stdout.count(f"# postil_model_sha256 = {DIGEST}\n") == 1


def test_provenance_rejects_format_or_file_without_header(model):
    with pytest.raises(postil.UsageError, match="tsv has no header"):
        tag_bytes(model, b"di baro funet.", "tsv")
    with pytest.raises(postil.OutputError, match="no teiHeader with fileDesc"):
        tag_bytes(model, TEI.format("utf-8").replace("<t:fileDesc/>", "").encode())
