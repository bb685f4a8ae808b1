"""The device, its precision, and the other processes of a torchrun."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch
import torch.distributed as dist

from ..config import Settings
from ..errors import InputError


def find_device(settings: Settings) -> torch.device:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("setting device", "torch finds no CUDA device", "Use --set device=auto.")
    if settings.device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def compute_type(device: torch.device, settings: Settings) -> torch.dtype:
    """16 bits where the hardware multiplies in them; elsewhere they would be slower than 32."""
    if settings.precision == "float32":
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, dtype if dtype != torch.float32 else None, enabled=dtype != torch.float32)


def free_gpu_bytes(device: torch.device) -> int:
    gc.collect()  # the rows of the last fold
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def can_compile(device: torch.device) -> bool:
    """Compiling pays only on a GPU, and needs Triton, which Windows and the oldest cards lack."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7 and bool(find_spec("triton"))


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def agreed(value: float, device: torch.device) -> float:
    """The mean over processes, so that all of them take the same decision."""
    if world_size() == 1:
        return value
    total = torch.tensor(value, dtype=torch.float64, device=device)
    dist.all_reduce(total)
    return total.item() / world_size()


def wait_for_all() -> None:
    if world_size() > 1:
        dist.barrier()


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join the other processes, if torchrun started several."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            str(device), "ran out of memory", "Take fewer windows at once: --set micro_batch=N."
        ) from error
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()
