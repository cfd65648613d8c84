import zipfile
from pathlib import Path

import pytest

from postil.nn.quantization import read_initializers
from postil.utils.onnx_shapes import read_initializer_shapes

MODEL_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "models"


@pytest.mark.parametrize("name", ["large", "schmid", "pie"])
def test_read_initializer_shapes_matches_onnx_package(name):
    with zipfile.ZipFile(MODEL_DIRECTORY / f"{name}.postil") as archive:
        graphs = [archive.read(entry) for entry in archive.namelist() if entry.endswith(".onnx")]
    assert graphs
    for graph in graphs:
        expected = {key: array.shape for key, array in read_initializers([graph]).items()}
        assert read_initializer_shapes(graph) == expected
