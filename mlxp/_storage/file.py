"""A safetensors file whose metadata has a format version, a description, and a checksum."""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

VERSION = 1
_FIELD = b'"sha256":"'
_BLANK = b"0" * 64  # stands in the checksum's place while it is taken


def write(path: Any, description: Any, arrays: dict[str, np.ndarray]) -> None:
    """Write beside `path`, and then take its place."""
    metadata = {
        "format": "mlxp",
        "version": str(VERSION),
        "sha256": _BLANK.decode(),
        "model": json.dumps(description, allow_nan=False, separators=(",", ":")),
    }
    content, target = safetensors.numpy.save(arrays, metadata), Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}.mlxp-draft")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to save {target.name} in.")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(content)
            file.seek(content.index(_FIELD) + len(_FIELD))
            file.write(hashlib.sha256(content).hexdigest().encode())
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """The description and the arrays."""
    content, name = Path(path).read_bytes(), os.fspath(path)
    end = 8 + int.from_bytes(content[:8], "little")
    if content[8:9] != b"{" and len(content) > 8:
        raise ValueError(f"{name} is not an mlxp file, or its start is damaged.")
    if end >= len(content) + 1:
        raise ValueError(f"{name} is truncated or damaged: it ends inside its header.")
    try:
        metadata = json.loads(content[8:end])["__metadata__"]
        is_ours, version = metadata["format"] == "mlxp", int(metadata["version"])
        at = content.index(_FIELD, 0, end) + len(_FIELD)
    except (LookupError, RecursionError, TypeError, ValueError):
        is_ours = False
    if not is_ours:
        raise ValueError(f"{name} is not an mlxp file, or its header is damaged.")
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, which is newer than this mlxp reads "
            f"({VERSION}). Upgrade mlxp."
        )
    digest, view = hashlib.sha256(), memoryview(content)
    for part in view[:at], _BLANK, view[at + len(_BLANK) :]:
        digest.update(part)
    if digest.hexdigest().encode() != content[at : at + len(_BLANK)]:
        raise ValueError(f"{name} is truncated, damaged or altered: its checksum is wrong.")
    try:
        return json.loads(metadata["model"]), safetensors.numpy.load(content)
    except (
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        safetensors.SafetensorError,
    ) as error:
        raise ValueError(f"{name} is malformed: {error}") from error
