"""The zip archive of a workbook, read within limits and written reproducibly."""

import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from postil.errors import InputError
from postil.formats.source import DecompressingReader, Source
from postil.formats.zip_archive import ZIP_ERRORS, build_corruption_error


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkbookPart(Source):
    """One file of the archive, as a source for the XML reader."""

    archive: ZipFile
    entry_name: str

    @property
    def has_directory(self) -> bool:
        return False

    def open(self) -> BinaryIO:
        try:
            stream = self.archive.open(self.entry_name)
        except ZIP_ERRORS as error:
            raise self.build_error(error) from error
        return io.BufferedReader(DecompressingReader(stream, self.build_error))

    def iter_bytes(self) -> Iterator[bytes]:
        with self.open() as stream:
            while block := stream.read(1 << 16):
                yield block

    def build_error(self, reason: object) -> InputError:
        return build_corruption_error(self, reason)


def write_archive(parts: Iterable[tuple[str, Iterable[bytes]]], stream: BinaryIO) -> None:
    # A zip is written by seeking back, which a pipe or a gzip stream does not allow.
    with tempfile.TemporaryFile() as temp_file:
        with ZipFile(temp_file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for name, blocks in parts:
                with archive.open(name, "w") as entry:  # Dated 1980, so the bytes are reproducible.
                    entry.writelines(blocks)
        temp_file.seek(0)
        shutil.copyfileobj(temp_file, stream)
