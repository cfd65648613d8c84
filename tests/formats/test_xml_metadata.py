import io
import re

import pytest

import postil
from postil.fields import CONFIDENCE_FIELDS, LABEL_SOURCE

TABLE = (
    "form\tpos\tmorph\tlemma\t" + "\t".join((*CONFIDENCE_FIELDS, LABEL_SOURCE)) + "\n"
    "zem\tN\tSg\tzemo\t0.1234\t0.1234\t0.1234\tgiven\treviewed\n"
    "baro\tV\tPl\tbaren\t0.1234\t0.1234\t0.1234\tgiven\treviewed\n"
)


def write_bytes(document, format=None):
    document.write(output := io.BytesIO(), format)
    return output.getvalue()


@pytest.fixture(params=["cora", "folia"])
def reviewed(request):
    return write_bytes(postil.read(io.BytesIO(TABLE.encode()), "tsv"), request.param)


@pytest.mark.parametrize("confidence", [False, True])
def test_overwrite_leaves_no_stale_metadata(toy_model, reviewed, confidence):
    model, document = postil.load(toy_model), postil.read(io.BytesIO(reviewed))
    output = write_bytes(model.annotate(document, overwrite=True, confidence=confidence))
    assert re.search(rb"0\.1234|given|reviewed|manual", reviewed)
    assert not re.search(rb"0\.1234|given|reviewed|manual", output)
    assert postil.read(io.BytesIO(output)).sentences[0].tokens[0].lemma == "ze+der"


def test_unchanged_labels_keep_metadata(toy_model, reviewed):
    document = postil.load(toy_model).annotate(postil.read(io.BytesIO(reviewed)), confidence=True)
    assert write_bytes(document) == reviewed
