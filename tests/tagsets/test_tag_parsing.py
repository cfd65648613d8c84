import pytest

from postil.document import Analysis
from postil.tagsets.parsing import get_coarse_pos, get_features


@pytest.mark.parametrize(
    ("word", "pos", "features"),
    [
        (Analysis(pos="NA", morph="Nom.Sg"), "NA", [("Case", "Nom"), ("Number", "Sg")]),
        (Analysis(xpos="NA.Nom"), "NA", [("Case", "Nom")]),
        (Analysis(pos="NOU-C(number=sg)"), "NOU-C", [("number", "sg")]),
        (Analysis(upos="NOUN", feats="Case=Gen"), "NOUN", [("Case", "Gen")]),
        (Analysis(pos="V-", morph="3s--------"), "V-", [("Person", "3"), ("Number", "s")]),
        (Analysis(lemma="wîp"), None, []),
    ],
)
def test_tag_parser_each_tagset_gives_pos_and_named_features(word, pos, features):
    assert (get_coarse_pos(word), get_features(word)) == (pos, features)
