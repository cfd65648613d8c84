import pytest

import postil


@pytest.fixture(scope="module")
def model(toy_model):
    return postil.load(toy_model)
