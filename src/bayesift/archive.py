"""The one form of stored data: a zip of a JSON object and arrays, which holds no code."""

import io
import json
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

from numpy.lib import format as npy
from numpy.typing import NDArray

from bayesift.errors import InputError

Arrays = dict[str, NDArray[Any]]
FilePath = str | os.PathLike[str]

_MANIFEST = "bayesift.json"
# What zipfile, json and numpy raise at bytes that are not as they were written.
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class Format:
    """A kind of file, and its newest version. Files of that version or an older one are read.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import numpy as np
    >>> notes = Format("notebook", version=1)
    >>> with TemporaryDirectory() as folder:
    ...     notes.write(f"{folder}/a", {"title": "squares"}, {"x": np.arange(3) ** 2})
    ...     notes.read(f"{folder}/a")
    Contents(version=1, meta={'title': 'squares'}, arrays={'x': array([0, 1, 4])})
    """

    kind: str
    version: int

    def write(
        self, path: FilePath, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        """Write the whole file, or leave the path as it was."""
        manifest = {"kind": self.kind, "version": self.version, "arrays": [*arrays], "meta": meta}
        with replacing(path) as file, zipfile.ZipFile(file, "w") as members:
            members.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
            for name, array in arrays.items():
                with members.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, version=(1, 0), allow_pickle=False)

    def read(self, path: FilePath) -> "Contents":
        """Read a file, in memory proportional to its size whatever its headers claim."""
        shown = os.fspath(path)
        with _open(path) as file:
            try:
                return self._read(file, shown)
            except InputError:
                raise
            except _DAMAGE as error:
                raise InputError(
                    f"{shown!r} is not a bayesift {self.kind}, or it is damaged or cut short."
                ) from error

    def _read(self, file: BinaryIO, shown: str) -> "Contents":
        with zipfile.ZipFile(file) as members:
            _check_sizes(members, os.fstat(file.fileno()).st_size)
            manifest = json.loads(members.read(_MANIFEST))
            kind, version = manifest["kind"], manifest["version"]
            if kind != self.kind:
                raise InputError(f"{shown!r} holds a bayesift {kind}, not a {self.kind}.")
            if version > self.version:
                raise InputError(
                    f"{shown!r} is a {kind} of format {version}, and this bayesift reads formats "
                    f"up to {self.version}. Upgrade bayesift."
                )
            arrays = {name: _array(members.read(f"{name}.npy")) for name in manifest["arrays"]}
            return Contents(version, dict(manifest["meta"]), arrays)


@dataclass(frozen=True, eq=False)
class Contents:
    """What a file holds, and the version of the format that it was written in."""

    version: int
    meta: dict[str, Any]
    arrays: Arrays


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the path's place only once all of it is on disk."""
    with _temporary(path) as (temporary, target):
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)


def check_writable(path: FilePath) -> None:
    """Refuse a path that `replacing` could not write. Nothing is changed."""
    with _temporary(path):
        pass


@contextmanager
def _temporary(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """An empty file beside the path's target, with its permissions, and that target."""
    target, refusal = target_of(path), f"Cannot write {os.fspath(path)!r}"
    temporary = target.parent / f".bayesift-{secrets.token_hex(8)}.tmp"
    try:
        if os.fspath(path).endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise InputError(f"{refusal}: it is a folder or a device. Name a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"{refusal}: the file is read-only.")
        if not target.parent.is_dir():
            raise InputError(f"{refusal}: there is no folder {str(target.parent)!r}.")
        temporary.touch(exist_ok=False)
        try:
            with suppress(FileNotFoundError):  # `exists` may hide that the name is too long.
                shutil.copymode(target, temporary)
            yield temporary, target
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{refusal}: {error.strerror}.") from error


def exists(path: FilePath) -> bool:
    """Whether anything is at the path."""
    return _expanded(path).exists()


def target_of(path: FilePath) -> Path:
    """The file that writing to the path would replace. That of absent/../a.csv is a.csv."""
    return Path(os.path.realpath(_expanded(path)))


def _expanded(path: FilePath) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own fails on a name like ~a.zip)


def _open(path: FilePath) -> BinaryIO:
    source, refusal = _expanded(path), f"Cannot read {os.fspath(path)!r}"
    try:
        if source.exists() and not source.is_file():
            raise InputError(f"{refusal}: it is a folder or a device. Name a file.")
        return source.open("rb")
    except OSError as error:
        raise InputError(f"{refusal}: {error.strerror}.") from error


def _check_sizes(members: zipfile.ZipFile, file_size: int) -> None:
    """Members are never compressed, so together they cannot be larger than the file."""
    entries = members.infolist()
    if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
        raise ValueError("A member is compressed.")
    if sum(max(entry.file_size, entry.compress_size) for entry in entries) > file_size:
        raise ValueError("The members claim more bytes than the file has.")


def _array(content: bytes) -> NDArray[Any]:
    stream = io.BytesIO(content)
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("An array has an unknown form.")
    shape, _, dtype = npy.read_array_header_1_0(stream)
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("An array's size is not what its header claims.")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
