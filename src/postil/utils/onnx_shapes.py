"""The shapes of an ONNX model's weights, read without the onnx package, which inference lacks."""

from collections.abc import Iterator
from typing import Any

# Field numbers of ModelProto, GraphProto and TensorProto in onnx.proto.
_GRAPH, _INITIALIZER, _DIMS, _NAME = 7, 5, 1, 8
_VARINT, _LENGTH_DELIMITED = 0, 2


def read_initializer_shapes(serialized: bytes) -> dict[str, tuple[int, ...]]:
    """Map each initializer's name to its shape. Raise ValueError or IndexError if malformed."""
    shapes = {}
    for graph in _iter_field(memoryview(serialized), _GRAPH):
        for tensor in _iter_field(graph, _INITIALIZER):
            (name,) = _iter_field(tensor, _NAME)
            shapes[str(name, "utf-8")] = tuple(_iter_field(tensor, _DIMS))
    return shapes


def _iter_field(message: memoryview, field_number: int) -> Iterator[Any]:
    """Yield each value of one field of a protobuf message, as an int or a memoryview."""
    offset = 0
    while offset < len(message):
        key, offset = _read_varint(message, offset)
        if key & 7 not in (_VARINT, _LENGTH_DELIMITED):
            raise ValueError(f"a network has the unexpected wire type {key & 7}")
        value, start = _read_varint(message, offset)
        offset = start + (value if key & 7 == _LENGTH_DELIMITED else 0)
        if key >> 3 == field_number:
            yield value if key & 7 == _VARINT else message[start:offset]


def _read_varint(message: memoryview, offset: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (message[offset + index] & 0x7F) << 7 * index
        if message[offset + index] < 0x80:
            return value, offset + index + 1
    raise ValueError("a network has an overlong integer")
