"""A model of the papers' systems or the baselines whose entries disagree is refused on loading."""

import json
import zipfile
from pathlib import Path

import pytest

import postil

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "models"
ALL_SYSTEMS = ["schmid", "creten", "pie", "hmm", "memory"]


def drop_first(items):
    return items[1:]


def append_lemma(lemmas):
    return [*lemmas, "extra"]


def append_tag(tags):
    return [*tags, [["EXTRA", "--"]]]


@pytest.mark.parametrize(
    ("name", "entry", "key", "mutate"),
    [
        *((name, "tagset.json", "tags", append_tag) for name in ALL_SYSTEMS),
        *(
            (name, "lexicon/lemmas.json", None, append_lemma)
            for name in ("creten", "hmm", "memory")
        ),
        *((name, "tagger/settings.json", "alphabet", drop_first) for name in ALL_SYSTEMS[:3]),
        *((name, "tagger/settings.json", "words", drop_first) for name in ("schmid", "creten")),
        *((name, "decoder/settings.json", "alphabet", drop_first) for name in ("schmid", "pie")),
        *((name, "forms.json", None, drop_first) for name in ("hmm", "memory")),
        ("schmid", "lemmatizer/settings.json", "alphabet", drop_first),
        ("schmid", "lemmatizer/settings.json", "symbols", drop_first),
        ("schmid", "tagger/settings.json", "end_letters", lambda _: 10**9),
        ("pie", "tagger/settings.json", "chunk", lambda _: 0),
        ("memory", "tag/about.json", "settings", lambda s: s | {"known": s["unknown"]}),
    ],
)
def test_load_rejects_entry_of_wrong_size(name, entry, key, mutate, tmp_path):
    with zipfile.ZipFile(FIXTURE_DIRECTORY / f"{name}.postil") as original:
        entries = {entry_name: original.read(entry_name) for entry_name in original.namelist()}
    value = json.loads(entries[entry])
    entries[entry] = json.dumps(value | {key: mutate(value[key])} if key else mutate(value))
    with zipfile.ZipFile(tmp_path / "mutated.postil", "w") as mutated:
        for entry_name, data in entries.items():
            mutated.writestr(entry_name, data)
    with pytest.raises(postil.ModelError, match=r"mutated\.postil"):
        postil.load(tmp_path / "mutated.postil")
