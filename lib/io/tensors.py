"""Weights and checkpoints, as safetensors: loading never runs code."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from ..errors import InputError
from .files import atomic


def write_tensors(path: Path, tensors: dict[str, Tensor], facts: Any = None) -> None:
    """`facts` is any JSON value to keep with the tensors."""
    on_host = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(on_host, {"facts": json.dumps(facts)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
            return tensors, json.loads((file.metadata() or {}).get("facts", "null"))
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(path, f"cannot be read ({error})", "Copy it again, or delete it and train again.") from error
