"""Conversion between PyTorch weights and the named int8 initializers of ONNX graphs.

A matrix `NAME` has one `NAME.scale` per column, and a float32 `NAME.bias`. Names are part of the
model file format, so each module maps its attributes to them in a `stored_names` class attribute.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import nn

from postil.nn.layers import BiLSTM, FactoredEmbedding
from postil.utils.ragged import FloatArray

Layer = nn.Module | nn.Parameter
Initializers = dict[str, NDArray[Any]]
MatrixStorage = Callable[[str, FloatArray], Initializers]

ROOT_NAME = "network"
"""The prefix of every stored name, which keeps it distinct from a graph's inputs."""
MAX_QUANTIZED_WEIGHT = 63
"""Weights have seven bits: with eight, AVX2's sums of products overflow."""
RANGE_ANCHORS = np.array([1, -1], np.float32)
"""Two constant channels appended to the input and state of an LSTM.

ONNX Runtime scales both by their range in the batch. The anchors fix that range, so a sentence gets
the same result in any batch.
"""

_SATURATING_BIAS = 30.0
_ONNX_GATE_ORDER = [0, 3, 1, 2]  # PyTorch has input, forget, cell, output; ONNX has i, o, f, c.


def get_member_name(name: str, member_index: int) -> str:
    """Return the stored `name` of one ensemble member: `network`, `network2`, and so on."""
    return f"{name}{member_index + 1}" if member_index else name


def iter_stored_layers(network: Layer, prefix: str = ROOT_NAME) -> Iterator[tuple[str, Layer]]:
    """Yield each leaf layer and each free parameter of `network`, with its stored name."""
    if isinstance(network, nn.Parameter | nn.Linear | nn.Embedding | FactoredEmbedding | BiLSTM):
        yield prefix, network
        return
    children: dict[str, Layer] = {n: c for n, c in network.named_children() if [*c.parameters()]}
    children.update(network.named_parameters(recurse=False))
    for attribute, child in children.items():
        is_indexed = isinstance(network, nn.ModuleList)
        name = attribute if is_indexed else network.stored_names[attribute]  # type: ignore[index]
        yield from iter_stored_layers(child, f"{prefix}.{name}")


def iter_ensemble_layers(networks: Iterable[nn.Module]) -> Iterator[tuple[str, Layer]]:
    for index, network in enumerate(networks):
        yield from iter_stored_layers(network, get_member_name(ROOT_NAME, index))


def to_numpy(tensor: torch.Tensor) -> FloatArray:
    return tensor.detach().float().cpu().numpy()


def quantize_matrix(name: str, matrix: FloatArray) -> Initializers:
    scales = np.maximum(np.abs(matrix).max(axis=-2, initial=0), 1e-6) / MAX_QUANTIZED_WEIGHT
    quantized = np.rint(matrix / scales[..., None, :])
    return {name: quantized.astype(np.int8), f"{name}.scale": scales.astype(np.float32)}


def store_float_matrix(name: str, matrix: FloatArray) -> Initializers:
    return {name: matrix, f"{name}.scale": np.ones(1, np.float32)}


def dequantize_matrix(name: str, initializers: Initializers) -> FloatArray:
    matrix: FloatArray = initializers[name] * initializers[f"{name}.scale"][..., None, :]
    return matrix


def export_layer(name: str, layer: Layer, store: MatrixStorage = quantize_matrix) -> Initializers:
    """Return the initializers that store the leaf `layer` under `name`."""
    if isinstance(layer, nn.Parameter):
        return {name: to_numpy(layer)}
    if isinstance(layer, nn.Linear):
        bias = {f"{name}.bias": to_numpy(layer.bias)}
        return store(name, to_numpy(layer.weight).T) | bias
    if isinstance(layer, nn.Embedding):
        return store(name, to_numpy(layer.weight))
    if isinstance(layer, FactoredEmbedding):
        return store(name, to_numpy(layer(slice(None))))
    input_weights, recurrent_weights, biases, recurrent_biases = (
        np.stack([_to_onnx_layout(to_numpy(weight)) for weight in both_directions])
        for both_directions in _get_lstm_parameters(layer)
    )
    biases += recurrent_biases
    gate_biases = biases.reshape(2, 4, -1)
    gate_biases[:, :3, -len(RANGE_ANCHORS) :] = _SATURATING_BIAS
    gate_biases[:, 3, -len(RANGE_ANCHORS) :] = _SATURATING_BIAS * RANGE_ANCHORS
    return (
        store(f"{name}.input", input_weights)
        | store(f"{name}.recurrent", recurrent_weights)
        | {f"{name}.bias": np.concatenate([biases, np.zeros_like(biases)], axis=1)}
    )


def export_float_weights(networks: Iterable[nn.Module]) -> Initializers:
    """Return the weights of an ensemble as `load_weights` takes them, without quantization."""
    layers = iter_ensemble_layers(networks)
    exported = (export_layer(name, layer, store_float_matrix) for name, layer in layers)
    return {name: array for arrays in exported for name, array in arrays.items()}


def read_initializers(serialized_graphs: Iterable[bytes]) -> Initializers:
    return {
        tensor.name: onnx.numpy_helper.to_array(tensor)
        for serialized in serialized_graphs
        for tensor in onnx.load_model_from_string(serialized).graph.initializer
    }


@torch.no_grad()
def load_weights(
    network: nn.Module, initializers: Initializers, prefix: str = ROOT_NAME, fraction: float = 1
) -> None:
    """Move the weights of `network` by `fraction` of their distance to the stored weights.

    Rows that a layer has beyond the stored ones are left unchanged.
    """
    targets: dict[torch.Tensor, FloatArray] = {}
    for name, layer in iter_stored_layers(network, prefix):
        if isinstance(layer, nn.Linear):
            targets[layer.weight] = dequantize_matrix(name, initializers).T
            targets[layer.bias] = initializers[f"{name}.bias"]
        elif isinstance(layer, nn.Embedding):
            targets[layer.weight] = dequantize_matrix(name, initializers)
        elif isinstance(layer, FactoredEmbedding):
            targets[layer.label_weight] = dequantize_matrix(name, initializers)
        elif isinstance(layer, BiLSTM):
            stored = [
                dequantize_matrix(f"{name}.input", initializers),
                dequantize_matrix(f"{name}.recurrent", initializers),
                np.split(initializers[f"{name}.bias"], 2, axis=1)[0],
            ]
            weights = map(_to_torch_layout, chain(*stored))
            targets.update(zip(chain(*_get_lstm_parameters(layer)[:3]), weights, strict=True))
        elif isinstance(layer, nn.Parameter) and name in initializers:
            targets[layer] = initializers[name]
    for parameter in network.parameters():
        if (target := targets.get(parameter)) is not None:
            parameter[: len(target)].lerp_(parameter.new_tensor(target), fraction)
        else:  # Export added it to a stored weight, or inference does not use it.
            parameter.mul_(1 - fraction)


def _get_lstm_parameters(bilstm: nn.Module) -> list[tuple[nn.Parameter, ...]]:
    """Return the input and recurrent weights, then their biases, each for both directions."""
    assert isinstance(bilstm, BiLSTM)
    return list(zip(*(lstm.parameters() for lstm in bilstm.lstms), strict=True))


def _to_onnx_layout(weights: FloatArray) -> FloatArray:
    """Reorder the gates of an LSTM parameter, pad it for the range anchors, and transpose it."""
    gates = weights.reshape(4, -1, *weights.shape[1:])[_ONNX_GATE_ORDER]
    gates = np.pad(gates, [(0, 0)] + [(0, len(RANGE_ANCHORS))] * (gates.ndim - 1))
    return gates.reshape(-1, *gates.shape[2:]).T


def _to_torch_layout(weights: FloatArray) -> FloatArray:
    gates = weights.T.reshape(4, -1, *weights.shape[:-1])[np.argsort(_ONNX_GATE_ORDER)]
    gates = gates[(slice(None), *[slice(-len(RANGE_ANCHORS))] * (gates.ndim - 1))]
    return gates.reshape(-1, *gates.shape[2:])
