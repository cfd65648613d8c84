import math
from dataclasses import astuple

import pytest

import postil


@pytest.fixture
def write_system(write_table):
    """Return a function that writes 400 sentences, with wrong tags in those of `error_indices`."""

    def write_sentences(name, error_indices=(), length=1):
        rows = [f"w{n} {'X' if n in error_indices else 'N'}\n" * length for n in range(400)]
        return write_table(name, "\n".join(rows), "form pos")

    return write_sentences


def test_interval_width_matches_binomial(write_system):
    systems = {"a": write_system("a.tsv", range(200)), "b": write_system("b.tsv")}
    comparison = postil.compare(systems, write_system("gold.tsv"), samples=4000)
    half_width = 1.96 * 100 * math.sqrt(0.5 * 0.5 / 400)
    expected = pytest.approx((50, 50 - half_width, 50 + half_width), abs=0.4)
    assert astuple(comparison.scores["a"]["tag"]["all"]) == expected
    assert astuple(comparison.differences["b"]["tag"]["all"]) == expected
    assert astuple(comparison.scores["b"]["tag"]["all"]) == (100, 100, 100)


def test_bootstrap_resamples_sentences_not_tokens(write_system):
    def compute_scores(length):
        system = write_system("a.tsv", range(200), length)
        return postil.compare([system, system], write_system("gold.tsv", (), length)).scores

    assert compute_scores(5) == compute_scores(1)


def test_paired_interval_separates_consistent_gain_from_noise(write_system):
    error_indices = {"base": range(200), "consistent": range(190), "noisy": range(210, 400)}
    systems = {name: write_system(f"{name}.tsv", value) for name, value in error_indices.items()}
    differences = postil.compare(systems, write_system("gold.tsv")).differences
    consistent, noisy = (differences[name]["tag"]["all"] for name in ("consistent", "noisy"))
    assert consistent.value == noisy.value == 2.5
    assert consistent.low > 0 > noisy.low


def test_compare_with_same_seed_returns_same_intervals(write_system):
    systems, gold = (
        [write_system("a.tsv", range(0, 400, 3)), write_system("b.tsv")],
        write_system("gold.tsv"),
    )
    first, repeated, other = (postil.compare(systems, gold, seed=s, samples=100) for s in (1, 1, 2))
    assert first == repeated
    assert first.scores != other.scores


def test_compare_uses_first_models_vocabulary_for_outputs(toy_model, toy_corpus):
    gold = toy_corpus / "test.tsv"
    comparison = postil.compare([postil.read(gold), toy_model], gold)
    single = postil.evaluate(toy_model, gold)
    assert comparison.evaluations["toy"] == single
    assert comparison.evaluations["test.tsv"].tokens == single.tokens
    for name, scores in single.scores.items():
        differences = {g: value.value for g, value in comparison.differences["toy"][name].items()}
        assert differences == pytest.approx({g: score - 100 for g, score in scores.items()})


def test_compare_with_different_layers_omits_tag_difference(write_table):
    gold = write_table("gold.tsv", "a N Sg a\n\n" * 40)
    with pytest.warns(postil.PostilWarning, match="`tag` is not compared"):
        comparison = postil.compare([gold, write_table("pos.tsv", "a N\n" * 40, "form pos")], gold)
    assert list(comparison.differences["pos.tsv"]) == ["pos"]
    assert "pos.tsv" in comparison.report("all")


def test_compare_with_equal_names_uses_paths_and_warns_of_few_sentences(write_table):
    systems = [write_table(f"{directory}/out.tsv", "a N Sg a") for directory in "ab"]
    with pytest.warns(postil.PostilWarning, match="only 1 sentence to"):
        comparison = postil.compare(systems, systems[0])
    assert list(comparison.scores) == [system.source.name for system in systems]


@pytest.mark.parametrize(("count", "options"), [(1, {}), (2, {"samples": 5}), (2, {"seed": -1})])
def test_compare_rejects_invalid_arguments(write_table, count, options):
    gold = write_table("gold.tsv", "a N Sg a")
    with pytest.raises(postil.UsageError):
        postil.compare([gold] * count, gold, **options)
