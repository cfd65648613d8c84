from typing import ClassVar

import pytest
import torch
from torch import nn

from postil.nn.layers import BiLSTMEncoder, FactoredEmbedding
from postil.nn.quantization import export_float_weights, iter_stored_layers, load_weights


class SampleNetwork(nn.Module):
    stored_names: ClassVar = {"embedding": "table", "encoder": "rnn", "shift": "offset"}

    def __init__(self):
        super().__init__()
        self.embedding = FactoredEmbedding([["a", "b"], ["b"], []], 4, 1.0)
        self.encoder = BiLSTMEncoder(4, 3, 2, 0.0)
        self.shift = nn.Parameter(torch.randn(10))

    def forward(self):
        return self.encoder(self.embedding(slice(None))[:, None], torch.tensor([3])) + self.shift


def test_iter_stored_layers_uses_declared_names():
    names = [name for name, _ in iter_stored_layers(SampleNetwork(), "root")]
    assert names == ["root.table", "root.rnn.layers.0", "root.rnn.layers.1", "root.offset"]


def test_iter_stored_layers_with_undeclared_attribute_raises_key_error():
    network = SampleNetwork()
    network.renamed = nn.Linear(1, 1)
    with pytest.raises(KeyError, match="renamed"):
        list(iter_stored_layers(network))


def test_load_weights_of_float_export_reproduces_output():
    source, target = SampleNetwork(), SampleNetwork()
    load_weights(target, export_float_weights([source]))
    torch.testing.assert_close(target(), source())
