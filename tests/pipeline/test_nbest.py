import io

import postil

TEXT = "zwerg di ankel ze orb. di funir lant dolo zem."
"""Ungrammatical, so that the model is uncertain."""


def test_nbest_entries_are_distinct_and_share_remaining_probability(model):
    tokens = model.tag(TEXT, runners_up=3)
    assert max(len(token.runners_up) for token in tokens) == 3
    for token in tokens:
        entries = [token, *token.runners_up]
        probs = [entry.confidence for entry in entries]
        assert probs == sorted(probs, reverse=True)
        assert sum(probs) <= 1 + 1e-9
        assert len({entry.analyses for entry in entries}) == len(entries)


def test_nbest_request_leaves_predictions_unchanged(model):
    plain, with_nbest = model.tag(TEXT), model.tag(TEXT, runners_up=2)
    assert not any(token.runners_up for token in plain)
    assert [(t.analyses, t.confidence) for t in plain] == [
        (t.analyses, t.confidence) for t in with_nbest
    ]


def test_nbest_with_input_pos_keeps_that_pos(model):
    def list_nbest_pos(pos):
        table = "form\tpos\n" + "".join(f"{form}\t{pos}\n" for form in ("zwerg", "ankel", "orb"))
        document = postil.read(io.BytesIO(table.encode()), "tsv")
        (sentence,) = model.annotate(document, runners_up=9)
        return {entry.pos for token in sentence for entry in token.runners_up}

    assert list_nbest_pos("_") - {"N"}
    assert list_nbest_pos("N") == {"N"}
