"""Archives of saved models: versioned data and atomic writes."""

import io
import json
import os
import pickle
import secrets
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
lazy import fcntl

import numpy as np
import torch
from stable_baselines3.common.save_util import load_from_zip_file

FORMAT_VERSION = 2
TEMPORARY_NAME = ".glassrl-{}.tmp"
_READ_ERRORS = ValueError, EOFError, RuntimeError, BadZipFile, zlib.error, pickle.PickleError
PathOrFile = str | Path | io.BufferedIOBase


def pack_state(state: dict[str, Any]) -> dict[str, Any]:
    """Split nested data into JSON and tensors, which load without running any pickled code."""
    tensors: dict[str, Any] = {}

    def encode_array(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        key = str(len(tensors))
        if isinstance(value, torch.Tensor):
            tensors[key] = value.detach().cpu().clone()
            return {":tensor:": key}
        if isinstance(value, np.ndarray):
            tensors[key] = torch.from_numpy(value.copy())
            return {":array:": key}
        raise TypeError(f"Can't save a {type(value).__name__}: state must be JSON data or arrays.")

    return {"format": FORMAT_VERSION, "json": json.dumps(state, default=encode_array), **tensors}


def unpack_state(packed: dict[str, Any]) -> dict[str, Any]:
    """Undo :func:`pack_state`."""
    check_format_version(packed["format"])

    def decode_array(node: dict[str, Any]) -> Any:
        if ":tensor:" in node:
            return packed[node[":tensor:"]].clone()
        return packed[node[":array:"]].cpu().numpy().copy() if ":array:" in node else node

    return json.loads(packed["json"], object_hook=decode_array)


def check_format_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model has format version {version}, and this glassrl reads up to version "
            f"{FORMAT_VERSION}. Upgrade glassrl to load it."
        )


def write_file_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a failure leaves any earlier one as it was."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(TEMPORARY_NAME.format(secrets.token_hex(8)))
    with _lock_for_writing(path.parent):
        try:
            with temporary_path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                temporary_path.chmod(path.stat().st_mode)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def _lock_for_writing(directory: Path) -> Iterator[None]:
    """Hold a shared lock on ``directory``, after removing the files of killed writers.

    While no process holds the lock, each temporary file is a leftover.
    """
    with ExitStack() as stack:
        with suppress(OSError):  # Windows and some network file systems can't lock a directory.
            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for leftover in directory.glob(TEMPORARY_NAME.format("*")):
                    leftover.unlink()
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield


def read_archive(path: PathOrFile, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The data and the parameters of a saved model, in the format in which it was saved."""
    try:
        data, parameters, _ = load_from_zip_file(path, device="cpu", **options)
    except _READ_ERRORS as error:
        raise ValueError(f"{path} is truncated, damaged or no saved model: {error}") from error
    if data is None or "format_version" not in data:
        raise ValueError(f"{path} wasn't saved by a glassrl agent.")
    check_format_version(data["format_version"])
    return data, parameters
