"""Reading and writing whole files."""

import os
import tempfile
from pathlib import Path

from sandslam.errors import InputError, cause_of


def read_bytes(path: Path, limit_mb: int) -> bytes:
    try:
        if (size := path.stat().st_size) > limit_mb * 2**20:
            raise InputError(f"{path}: {size / 2**20:.1f} MB is past the limit of {limit_mb} MB for such a file")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {cause_of(error)}") from error


def write_whole(path: Path, data: bytes) -> None:
    """The file is either replaced in full or left as it was."""
    aside = path.with_name(f".{path.name}.{os.getpid()}.writing")
    try:
        try:
            aside.write_bytes(data)
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {cause_of(error)}") from error


def claim_file(path: Path, overwrite: bool) -> None:
    """Make sure, before any work is done, that a file can be written and that none would be lost."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder, but a file is to be written")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists already: choose another name, or pass --overwrite")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        cause = "is a file" if isinstance(error, FileExistsError) else cause_of(error)
        raise InputError(f"{path.parent}: cannot be the output folder: {cause}") from error
