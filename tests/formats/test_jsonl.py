import json

import pytest

from postil.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::postil.errors.PostilWarning")


def test_write_uses_token_field_names(read_data, serialize, add_labels):
    assert json.loads(serialize(add_labels(read_data("Wîp!", "a.txt")), "jsonl")) == {
        "text_id": None,
        "tokens": [
            {"form": "Wîp", "pos": "X", "morph": "Nom.Sg", "lemma": "wîp"}
            | {"start": 0, "end": 3, "space_after": False},
            {"form": "!", "pos": "X", "morph": "Nom.Sg", "lemma": "!", "start": 3, "end": 4},
        ],
    }


def test_patch_keeps_custom_keys_and_notation(read_data, serialize, add_labels):
    text = '{"n":1.50,"tokens":[{"form":"\\u00c4","pos":"N","lemma":null,"x":[1]}, "B"]}\r\n\n'
    tagged = serialize(add_labels(read_data(text)))
    assert tagged == (
        '{"n":1.50,"tokens":[{"form":"\\u00c4","pos":"N","lemma":"ä","x":[1], "morph": "Nom.Sg"}, '
        '{"form": "B", "pos": "X", "morph": "Nom.Sg", "lemma": "b"}]}\r\n\n'
    )
    assert serialize(add_labels(read_data(tagged))) == tagged


def test_convert_keeps_part_forms(read_data, serialize):
    rows = ["1-2\tNel\t_\t_", "1\tin\tin\tADP", "2\til\til\tDET"]
    conllu = "# sent_id = 1\n# text = Nel\n" + "".join(r + "\t_" * 6 + "\n" for r in rows) + "\n"
    assert serialize(read_data(serialize(read_data(conllu), "jsonl")), "conllu") == conllu


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"tokens": [}', "2:13: This line is not valid JSON"),
        ("[" * 100_000, "2: This line is not valid JSON"),
        ('{"tokens": ["\\ud800"]}', "2: This line is not valid JSON"),
        ('{"words": []}', "2: This line has no list of tokens"),
        ('{"tokens": [{"lemma": "a"}]}', "the form is missing"),
        ('{"tokens": [{"form": "a", "pos": [1]}]}', "a label is not a string"),
        ('{"tokens": [{"form": "a", "confidence": NaN}]}', "not a number from 0 to 1"),
        ('{"tokens": [{"form": "a", "pos": "X", "analyses": [{"pos": "Y"}]}]}', "pos differs"),
    ],
    ids=range(8),
)
def test_read_malformed_line_reports_line(read_data, list_tokens, line, message):
    with pytest.raises(InputError, match=message):
        list_tokens(read_data(f'{{"tokens": ["a"]}}\n{line}\n', "a.jsonl"))
