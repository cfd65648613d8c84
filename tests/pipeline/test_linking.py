"""A toy language with particle verbs, annotated in each convention that corpora follow."""

import io
import json
import random
from dataclasses import replace

import pytest
import toy

import postil
from postil.pipeline import annotator
from postil.training.linking.fitting import LinkTrainer

VERBS = ["bar", "dol", "fun", "gast", "hul", "kun", "lant", "mor"]
PARTICLES = ["uf", "nider", "abe"]
HELD_OUT_VERB = ("mor", "nider")
CONVENTIONS = {
    "whole": lambda verb, particle: (particle + verb, particle + verb),
    "mirrored": lambda verb, particle: (f"{verb}/{particle}", f"{particle}/{verb}"),
    "hosted": lambda verb, particle: (particle + verb, "--"),
}
TEXT = "di baro moret di kuno nider . di baro moret . di kuno dolet uf ."


def generate_corpus(convention, count, seed):
    rng, rows = random.Random(seed), ["form\tpos\tlemma" + "\tgroup" * (convention == "whole")]
    for index in range(count):
        stem, particle = rng.choice(VERBS), rng.choice(PARTICLES)
        nouns = [[("di", "ART", "der"), (n + "o", "N", n + "o")] for n in rng.sample(VERBS, 2)]
        words = [*nouns[0], (stem + "et", "V", stem + "en"), *nouns[1] * rng.randint(0, 1)]
        if rng.random() < 0.4 and (stem, particle) != HELD_OUT_VERB:
            lemmas = CONVENTIONS[convention](stem + "en", particle)
            group = [f"g{index}"] * (convention == "whole")
            words[2] = (stem + "et", "V", lemmas[0], *group)
            words.append((particle, "V" if group else "PTK", lemmas[1], *group))
        width = rows[0].count("\t") + 1
        rows += ["\t".join((*word, "_")[:width]) for word in [*words, (".", "$", ".")]] + [""]
    return "\n".join(rows) + "\n"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """An `hmm` for each convention, with a fitted linker, saved and reloaded."""
    directory, models = tmp_path_factory.mktemp("linking"), {}
    for name in CONVENTIONS:
        train, dev = directory / f"{name}.tsv", directory / f"{name}-dev.tsv"
        train.write_text(generate_corpus(name, 500, 1), "utf-8")
        dev.write_text(generate_corpus(name, 200, 2), "utf-8")
        model = postil.train(train, dev, recipe="hmm", quiet=True)
        train_sentences, held_out = (postil.read(path).sentences for path in (train, dev))
        model.annotator = replace(
            model.annotator,
            linker=LinkTrainer(train_sentences).fit_linker(model.annotator, held_out),
        )
        model.save(directory / f"{name}.postil")
        models[name] = postil.load(directory / f"{name}.postil")
    return models


def annotate_text(model, text, format, to=None, **options):
    output = io.BytesIO()
    document = postil.read(io.BytesIO(text.encode()), format)
    model.annotate(document, **options).write(output, to)
    return output.getvalue().decode()


def read_tokens(text, format):
    return [
        token for sentence in postil.read(io.BytesIO(text.encode()), format) for token in sentence
    ]


def read_groups(text, format):
    groups = {}
    for token in read_tokens(text, format):
        groups.setdefault(token.group, []).append(token.form)
    return [forms for group, forms in groups.items() if group]


def split_text(text):
    return [[*words.split(), "."] for words in text.split(".")[:-1]]


LINES = "".join("\n".join(sentence) + "\n\n" for sentence in split_text(TEXT))
GROUPS = [["moret", "nider"], ["dolet", "uf"]]


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_linker_new_particle_verb_is_linked_with_agreeing_lemmas(models, convention):
    tokens = models[convention].tag(split_text(TEXT))
    verb, particle, alone = tokens[2], tokens[5], tokens[9]
    assert (verb.lemma, particle.lemma) == CONVENTIONS[convention]("moren", "nider")
    assert verb.group == particle.group != tokens[13].group == tokens[14].group
    assert verb.lemma_source == "generated"
    assert (alone.lemma, alone.group) == ("moren", None)
    assert sum(token.group is not None for token in tokens) == 4


def test_train_fits_linker_only_if_corpus_has_groups(toy_model, tmp_path):
    (tmp_path / "train.tsv").write_text(generate_corpus("whole", 250, 1), "utf-8")
    (tmp_path / "small.toml").write_text(toy.RECIPE, "utf-8")
    model = postil.train(tmp_path / "train.tsv", recipe=tmp_path / "small.toml", quiet=True)
    assert [token.lemma for token in model.tag(split_text(TEXT))[13:15]] == ["ufdolen"] * 2
    assert postil.load(toy_model).annotator.linker is None


def test_group_ids_are_unique_for_any_chunk_size(models, monkeypatch):
    expected = annotate_text(models["whole"], LINES * 3, "tokens", "jsonl", confidence=True)
    monkeypatch.setattr(annotator, "CHUNK_TOKENS", 5)
    assert annotate_text(models["whole"], LINES * 3, "tokens", "jsonl", confidence=True) == expected
    assert read_groups(expected, "jsonl") == GROUPS * 3


@pytest.mark.parametrize("format", ["conllu", "jsonl", "tei", "cora", "folia", "tsv", "vertical"])
def test_groups_are_written_to_new_and_patched_files(models, format):
    model, options = models["whole"], {"groups": format in ("tsv", "vertical")}
    assert read_groups(annotate_text(model, LINES, "tokens", format, **options), format) == GROUPS
    unlabelled = io.BytesIO()
    postil.read(io.BytesIO(LINES.encode()), "tokens").write(unlabelled, format)
    patched = annotate_text(model, unlabelled.getvalue().decode(), format, **options)
    assert read_groups(patched, format) == GROUPS
    assert annotate_text(model, patched, format) == patched
    assert annotate_text(model, patched, format, overwrite=True) == patched


def test_groups_in_tei_keep_existing_ids(models):
    body = '<p><w xml:id="a">di</w> <w>kuno</w> <w xml:id="v">dolet</w> <w>uf</w></p>'
    body += "<p>di baro <hi>mo</hi>ret nider.</p>"
    edition = f'<TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body>{body}</body></text></TEI>'
    result = annotate_text(models["whole"], edition, "tei")
    assert read_groups(result, "tei") == GROUPS[::-1]
    assert result.count('xml:id="v"') == result.count('prev="#v"') == 1


def test_group_column_is_added_only_on_request(models):
    assert annotate_text(models["whole"], LINES, "tokens").startswith("form\tpos\tlemma\n")
    table = "form\tgroup\n" + LINES.replace("\n", "\t_\n").replace("\n\t_\n", "\n\n")
    assert read_groups(annotate_text(models["whole"], table, "tsv"), "tsv") == GROUPS


def test_linker_keeps_input_groups_and_lemmas(models):
    table = "form\tlemma\tgroup\ndolet\t_\tx\ndi\t_\t_\nkuno\t_\t_\nabe\t_\tx\n"
    table += "\ndolet\town\t_\nuf\t_\t_\n"
    tokens = read_tokens(annotate_text(models["whole"], table, "tsv"), "tsv")
    assert [(token.lemma, token.group) for token in tokens[0:4:3]] == [("abedolen", "x")] * 2
    assert (tokens[4].lemma, tokens[4].group, tokens[5].group) == ("own", None, None)


@pytest.mark.parametrize("format", ["tsv", "conllu", "jsonl", "cora"])
def test_overwrite_removes_input_groups(models, format):
    old = io.BytesIO()
    postil.read(io.BytesIO(b"form\tgroup\ndi\tx\nkuno\tx\n"), "tsv").write(old, format)
    assert read_groups(old.getvalue().decode(), format) == [["di", "kuno"]]
    assert not read_groups(
        annotate_text(models["whole"], old.getvalue().decode(), format, overwrite=True), format
    )


@pytest.mark.parametrize("format", ["tsv", "csv", "conllu", "jsonl", "cora", "folia"])
def test_confidence_option_writes_probabilities_and_source(models, format):
    token = models["whole"].tag(split_text(TEXT))[2]
    result = annotate_text(models["whole"], LINES, "tokens", format, confidence=True)
    for prob in token.confidence, token.tag_confidence, token.lemma_confidence:
        assert str(round(prob, 4)) in result
    assert "generated" in result


def test_contraction_in_conllu_becomes_multiword_token(toy_model):
    lines = annotate_text(
        postil.load(toy_model), "di baro dolet zem kuno.", "text", "conllu"
    ).splitlines()
    assert [line.split("\t")[:3] for line in lines[5:8]] == [
        ["4-5", "zem", "_"],
        ["4", "ze", "ze"],
        ["5", "der", "der"],
    ]


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("forms", [["uf"], ["«"], ["dolet", "«", "uf", "uf"]])
def test_linker_degenerate_sentence_gets_all_lemmas(models, convention, forms):
    assert all(token.lemma for token in models[convention].tag([forms], runners_up=2))


def test_stored_linker_tables_are_sorted(models):
    tables = [
        v
        for v in models["whole"].annotator.linker.to_dict()["usage"].values()
        if isinstance(v, dict)
    ]
    assert any(len(table) > 5 for table in tables)
    assert all(list(table) == sorted(table) for table in tables)


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("weights", "pairs", [0.0] * 99),
        ("weights", "calibration", [1.0, None]),
        ("usage", "reach", {"V\tV": 10**9}),
        ("usage", "cuts", {"a": ["b"]}),
        ("usage", "by_stems", {"a": {"b": "c"}}),
    ],
)
def test_malformed_linker_is_refused(models, section, key, value):
    linker = models["whole"].annotator.linker
    stored = json.loads(json.dumps(linker.to_dict()))
    linker.from_dict(stored)
    stored[section][key] = value
    with pytest.raises(ValueError, match="linker"):
        linker.from_dict(stored)
