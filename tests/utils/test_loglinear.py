import numpy as np
import pytest

from postil.utils.loglinear import build_weight_vector, compute_segment_softmax, fit_loglinear


@pytest.mark.parametrize(("segment_size", "has_null_class"), [(1, True), (3, True), (3, False)])
def test_fit_loglinear_recovers_generating_weights(segment_size, has_null_class):
    rng, expected = np.random.default_rng(0), np.array([1.5, -1.0, 0.0])
    features = rng.normal(size=(5000, segment_size, 3))
    null_logits = np.full((5000, 1), 0 if has_null_class else -np.inf)
    logits = np.hstack([features @ expected, null_logits])
    choices = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    weights = fit_loglinear(
        features.reshape(-1, 3),
        (choices[:, None] == np.arange(segment_size)).ravel(),
        np.zeros(3),
        1.0,
        segment_lengths=np.full(5000, segment_size),
        has_null_class=has_null_class,
    )
    np.testing.assert_allclose(weights, expected, atol=0.12)


def test_fit_loglinear_without_rows_returns_prior():
    assert fit_loglinear(np.zeros((0, 2)), np.zeros(0, bool), np.array([1, 2]), 1).tolist() == [
        1,
        2,
    ]


def test_compute_segment_softmax_reserves_probability_for_null_class():
    probs = compute_segment_softmax(np.array([1, 0, 2]), np.log([1, 1, 2]))
    np.testing.assert_allclose(probs, [1 / 2, 1 / 4, 2 / 4])


def test_build_weight_vector_fills_zeros_and_rejects_unknown_name():
    assert build_weight_vector(["a", "b"], {"b": 2}).tolist() == [0, 2]
    with pytest.raises(KeyError):
        build_weight_vector(["a"], {"b": 2})
