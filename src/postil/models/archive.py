"""The model file: a zip of JSON, text, NumPy arrays and ONNX graphs, without pickles."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from postil.errors import ModelError
from postil.models.card import CARD_ENTRY, FORMAT_VERSION, ModelCard

Value = TypeVar("Value")

MAX_EXPANSION_RATIO, EXPANSION_ALLOWANCE_BYTES = 20, 32 << 20
"""The limit on a model's decompressed size. Real models expand about twofold."""

_CHECKSUMS_ENTRY = "checksums.json"
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(LookupError, ValueError, TypeError, AttributeError, ArithmeticError, MemoryError),
)


class ModelArchive:
    """The entries of a model file, each deserialized on access according to its suffix."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        """Read `path`, unless `data` gives its contents."""
        self.path = path
        try:
            data = path.read_bytes() if data is None else data
        except OSError as error:
            message = f"Cannot read the model: {error.strerror}."
            raise ModelError(message, "Give the path of a .postil file.", path) from error
        self.data = data
        with self.translate_errors():
            self._zip = zipfile.ZipFile(io.BytesIO(data))
            entries = self._zip.infolist()
            size = sum(entry.file_size for entry in entries)
            if size > MAX_EXPANSION_RATIO * len(data) + EXPANSION_ALLOWANCE_BYTES:
                raise ValueError(f"its {len(data):,} bytes decompress to {size:,}")
            if any(entry.compress_type > zipfile.ZIP_DEFLATED for entry in entries):
                raise ValueError("its compression method is not deflate")
            stored_card = self[CARD_ENTRY]
            if (version := stored_card["format_version"]) > FORMAT_VERSION:
                message = f"The model has format {version}; the newest known is {FORMAT_VERSION}."
                raise ModelError(message, "Upgrade postil.", path)
            self.card = ModelCard.from_dict(stored_card)

    def __contains__(self, name: str) -> bool:
        return name in self._zip.namelist()

    def __getitem__(self, name: str) -> Any:
        with self.translate_errors():
            info = self._zip.getinfo(name)
            with self._zip.open(info) as stream:
                # Without a size, zipfile decompresses all data before it notices a false size.
                data = stream.read(info.file_size + 1)
            if name.endswith(".json"):
                return json.loads(data)
            return np.load(io.BytesIO(data), allow_pickle=False) if name.endswith(".npy") else data

    def read_directory(self, prefix: str) -> dict[str, Any]:
        """Return the entries whose names start with `prefix`, by the rest of their names."""
        names = (name for name in self._zip.namelist() if name.startswith(prefix))
        return {name.removeprefix(prefix): self[name] for name in names}

    def load(self, name: str, parse: Callable[[Any], Value]) -> Value:
        with self.translate_errors():
            return parse(self[name])

    def verify_consistency(self) -> None:
        """Reject a zip in which an entry was replaced. The first release stored no checksums."""
        with self.translate_errors():
            checksums = self[_CHECKSUMS_ENTRY] if _CHECKSUMS_ENTRY in self else {}  # noqa: SIM401
            for name, checksum in checksums.items():
                if checksum != self._zip.getinfo(name).CRC:
                    raise ValueError(f"{name} was changed after training")

    def verify_checksums(self) -> None:
        self.verify_consistency()
        with self.translate_errors():
            if name := self._zip.testzip():
                raise ValueError(f"{name} has a wrong checksum")

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise ModelError in place of the exceptions that malformed entries cause."""
        try:
            yield
        except _CORRUPTION_ERRORS as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            message = f"The file is corrupted, or is not a postil model ({reason})."
            hint = "Get a new copy, or train the model again."
            raise ModelError(message, hint, self.path) from error


def write_archive(stream: BinaryIO, card: ModelCard, entries: Mapping[str, Any]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        for name, value in {CARD_ENTRY: card.to_dict(), **entries}.items():
            # Weights compress poorly, and decompressing them would take a tenth of a cold start.
            method = zipfile.ZIP_STORED if name.endswith(".onnx") else zipfile.ZIP_DEFLATED
            # A default ZipInfo has no timestamp, so the same model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), _serialize_entry(name, value), method)
        checksums = {name: archive.getinfo(name).CRC for name in entries}
        archive.writestr(zipfile.ZipInfo(_CHECKSUMS_ENTRY), json.dumps(checksums))


def _serialize_entry(name: str, value: Any) -> bytes:
    if name.endswith(".json"):
        style: dict[str, Any] = {"indent": 2} if name == CARD_ENTRY else {"separators": (",", ":")}
        return json.dumps(value, ensure_ascii=False, **style).encode()
    if name.endswith(".npy"):
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return buffer.getvalue()
    return bytes(value)
