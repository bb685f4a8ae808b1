"""The device, its precision and memory, and the other processes of a torchrun."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch
import torch.distributed as dist
from torch import Tensor, nn

from ..config import Settings
from ..console import warn
from ..errors import InputError

CACHE_SHARE = 0.5  # of a GPU's memory that may be in use once the cached features are on it
ACTIVATION_SHARE = 0.6  # of what is free after that; the rest is for the backward pass and the allocator's gaps
WEIGHT_COPIES = 5  # that training adds: the gradient, two moments, the average and the best


def find_device(settings: Settings) -> torch.device:
    return _usable_device(settings.device, int(os.environ.get("LOCAL_RANK", 0)))


@cache
def _usable_device(wanted: str, number: int) -> torch.device:
    """torch also lists a card that it has no kernels for, so try one operation."""
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError("setting device", "torch finds no CUDA device", "Use --set device=auto.")
    device = torch.device("cuda", number)
    if failure := _failure_of(lambda: _small_operation(torch.ones(4, 4, device=device)).item()):
        cause = f"this build of torch cannot run on the GPU ({failure})"
        if wanted == "cuda":
            raise InputError("setting device", cause, "Choose a newer card, or use --set device=auto.")
        warn(f"{cause}, so the CPU is used")
        return torch.device("cpu")
    return device


def can_compile(device: torch.device) -> bool:
    """Compiling pays only on a GPU. It needs Triton and a C compiler, which many machines lack."""
    return device.type == "cuda" and _compiles(device)


@cache
def _compiles(device: torch.device) -> bool:
    if failure := _failure_of(lambda: torch.compile(_small_operation)(torch.ones(4, 4, device=device)).item()):
        warn(f"torch.compile does not work here ({failure}), so training goes on without it")
    return not failure


def _small_operation(x: Tensor) -> Tensor:
    return (x @ x + 1).sum()


def _failure_of(trial: Callable[[], object]) -> str:
    """The first line of the error, which may be of any kind; empty if there is none."""
    try:
        trial()
    except Exception as error:
        return (str(error).strip() or repr(error)).splitlines()[0]
    return ""


def compute_type(device: torch.device, settings: Settings) -> torch.dtype:
    """16 bits where the hardware multiplies in them; elsewhere they would be slower than 32."""
    if settings.precision == "float32":
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, dtype if dtype != torch.float32 else None, enabled=dtype != torch.float32)


def seed(device: torch.device, number: int) -> None:
    """Seed the CPU and this device. `torch.manual_seed` tries every kind of device, which is slow for each update."""
    torch.default_generator.manual_seed(number)
    if device.type == "cuda":
        torch.cuda.manual_seed(number)


def gpu_memory(device: torch.device) -> tuple[int, int] | None:
    """Free and total bytes; None for a CPU."""
    if device.type != "cuda":
        return None
    gc.collect()  # the rows of the last fold
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)


def can_hold(device: torch.device, cache_bytes: int) -> bool:
    """Whether the device is a GPU that has room to train beside a cache of this size."""
    memory = gpu_memory(device)
    return memory is not None and memory[0] - cache_bytes >= (1 - CACHE_SHARE) * memory[1]


def windows_that_fit(model: nn.Module, forward: Callable[[int], Tensor], dtype: torch.dtype, limit: int) -> int:
    """How many windows to train on at once: `limit`, halved until they fit a GPU's free memory.

    `forward` runs the model on so many windows.
    """
    device = next(model.parameters()).device
    if (memory := gpu_memory(device)) is None:
        return limit
    with autocast(device, dtype):
        window_bytes = (activation_bytes(lambda: forward(4)) - activation_bytes(lambda: forward(2))) / 2
    free = agreed(memory[0], device) - WEIGHT_COPIES * sum(weight.nbytes for weight in model.parameters())
    while limit > 1 and limit * window_bytes > ACTIVATION_SHARE * free:
        limit //= 2
    return limit


def activation_bytes(forward: Callable[[], Tensor]) -> int:
    """What a forward pass keeps for the backward pass."""
    kept = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        forward()
    return sum(storage.nbytes() for storage in kept.values())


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
        remedy = "Run again with fewer windows at once, such as --set micro_batch=32. What is trained so far is kept."
        raise InputError(str(device), "ran out of memory", remedy) from error
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()
