"""Every field in every writable format, driven by the field specs and the format registry."""

import pytest

from postil.document import Analysis
from postil.fields import (
    FIELDS,
    LABEL_FIELDS,
    MORPH,
    NORM,
    POS,
    TAG_FAMILIES,
    TAG_LAYERS,
    UD_TO_TABLE_LAYER,
    FieldKind,
    get_format_names,
)
from postil.formats.registry import FORMATS, Writer

pytestmark = pytest.mark.filterwarnings("error::postil.errors.PostilWarning")

WRITABLE = [format for format in FORMATS.values() if isinstance(format.module, Writer)]
VALUES = {
    name: round(0.5 + index / 100, 2) if spec.kind is FieldKind.PROBABILITY else f"value{index}x"
    for index, (name, spec) in enumerate(FIELDS.items())
} | {"upos": "NOUN", "feats": "Case=Nom", "label_source": "reviewed"}


def list_stored_fields(format, layers, is_patch):
    """Return the fields that `format` stores beside the tag family `layers`."""
    fields = [field for field in format.fields if field in layers or field not in TAG_LAYERS]
    if format.is_xml and (names := get_format_names(format.name, reversed(fields))):
        # Of two fields that share an attribute, the first is stored.
        fields = list({name: field for field, name in names.items()}.values())
    if is_patch and format.is_xml:  # The editor's normalized spelling is only an input there.
        fields = [field for field in fields if field != NORM]
    return tuple(fields)


def set_fields(document, fields):
    def set_values(sentences):
        for sentence in sentences:
            for token in sentence:
                labels = {field: VALUES[field] for field in fields if field in LABEL_FIELDS}
                [word] = token.analyses or [Analysis()]
                token.analyses = (word._replace(**labels),)
                for field in set(fields) - set(labels):
                    setattr(token, field, VALUES[field])
            yield sentence

    return document.add_transform(set_values, fields)


@pytest.mark.parametrize("is_patch", [False, True], ids=["new", "patch"])
@pytest.mark.parametrize("layers", TAG_FAMILIES, ids="+".join)
@pytest.mark.parametrize("format", WRITABLE, ids=lambda format: format.name)
def test_every_field_round_trips(read_data, serialize, format, layers, is_patch):
    fields = list_stored_fields(format, layers, is_patch)
    document = read_data("hie\nvor\n", "a.tokens")
    if is_patch:
        document = read_data(serialize(document, format.name), format=format.name)
    data = serialize(set_fields(document, fields), format.name)
    [sentence] = read_data(data, format=format.name)
    assert [token.form for token in sentence] == ["hie", "vor"]
    token, expected = sentence.tokens[0], {field: VALUES[field] for field in fields}
    if FIELDS[POS].format_names.get(format.name) == "XPOS" and POS in fields:
        assert token.xpos == f"{expected.pop(POS)}.{expected.pop(MORPH)}"
    for field, value in expected.items():
        actual = getattr(token, field)
        if actual is None and field in UD_TO_TABLE_LAYER:  # Both families share one attribute.
            actual = getattr(token, UD_TO_TABLE_LAYER[field])
        if actual is None and format.is_xml and FIELDS[field].is_label_metadata:
            assert str(value).removesuffix("ed") in data, field  # Written, but not read.
        else:
            assert actual == value, field
