"""What matters on a GPU, tested without one: on the CPU, or with torch's answers about the card replaced."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.gpu import training_flops
from lib.config import Settings
from lib.errors import InputError
from lib.io.tensors import read_tensors
from lib.model import SelfAttention, Squeezeformer
from lib.training import hardware
from lib.training.loop import Plan, fit
from lib.training.sampling import Sampler
from lib.work.runs import weight_settings

CPU, GIB = torch.device("cpu"), 2**30


def failing(message):
    def fail(*arguments, **options):
        raise RuntimeError(message)

    return fail


def linear():
    torch.manual_seed(0)
    return nn.Linear(3, 1)


def stopping_after(calls, loss):
    counter = iter(range(calls))

    def stopping(model):
        if next(counter, None) is None:
            raise KeyboardInterrupt
        return loss(model)

    return stopping


@pytest.fixture
def untried_device():
    yield hardware._usable_device.cache_clear()
    hardware._usable_device.cache_clear()


def test_a_card_without_kernels_gives_way_to_the_cpu_aloud(untried_device, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", failing("CUDA error: no kernel image is available\nand more"))
    assert hardware.find_device(Settings()) == hardware.find_device(Settings()) == CPU
    assert capsys.readouterr().err.count("no kernel image is available), so the CPU is used") == 1
    with pytest.raises(InputError, match="no kernel image"):
        hardware.find_device(Settings(device="cuda"))


def test_training_goes_on_where_compiling_fails(monkeypatch, capsys):
    monkeypatch.setattr(hardware, "can_compile", hardware._compiles.__wrapped__)
    monkeypatch.setattr(torch, "compile", lambda function: failing("Failed to find C compiler"))
    curve = fit(linear(), lambda model: model(torch.ones(3)).square().sum(), Plan(20, 0.05, compile=True))
    assert curve[-1]["train"] < curve[0]["train"] and "C compiler" in capsys.readouterr().err


def test_the_cache_and_the_micro_batch_fit_the_free_memory(monkeypatch):
    model = nn.Sequential(nn.Linear(256, 256), nn.GELU(), nn.Linear(256, 256))  # keeps 3 MiB a window of 1024 steps

    def windows(free):
        monkeypatch.setattr(hardware, "gpu_memory", lambda device: (free, 16 * GIB))
        return hardware.windows_that_fit(model, lambda n: model(torch.ones(n, 1024, 256)), torch.float32, 512)

    assert [windows(free) for free in (0, GIB // 4, GIB, 15 * GIB)] == [1, 32, 128, 512]
    assert hardware.can_hold(CPU, 6 * GIB) and not hardware.can_hold(CPU, 9 * GIB)


def test_prefetched_batches_come_from_other_threads_and_resume_exactly(tmp_path):
    readers = set()

    class Watched(list):
        def __getitem__(self, index):
            readers.add(threading.current_thread())
            return super().__getitem__(index)

    def train(seed, calls, checkpoint=None):
        rows = Watched(np.random.default_rng(0).integers(-9, 9, (2, 200, 3), np.int16))
        model, sampler = linear(), Sampler(rows, None, np.ones((2, 3), int), Settings(window=8), CPU)
        plan = Plan(20, 0.01, accumulate=2, seed=seed, prefetch=partial(sampler.prefetch, 4))
        readers.clear()
        loss = stopping_after(calls, lambda m: m(sampler.draw(4).features.float()).square().mean())
        fit(model, loss, plan, checkpoint=checkpoint)
        return model.weight.tolist()

    with pytest.raises(KeyboardInterrupt):
        train(1, 23, tmp_path / "checkpoint")
    assert train(1, 20, tmp_path / "checkpoint") == train(1, 40) != train(2, 40)
    assert readers and threading.main_thread() not in readers


def test_the_loss_scaler_resumes_with_the_checkpoint(tmp_path):
    def loss(model):
        return 100 * model(torch.ones(3)).float().square().sum()  # overflows float16 until the scale has come down

    plan, whole, resumed = Plan(40, 0.01, dtype=torch.float16), linear(), linear()
    fit(whole, loss, plan)
    with pytest.raises(KeyboardInterrupt):
        fit(linear(), stopping_after(25, loss), plan, checkpoint=tmp_path / "checkpoint")
    assert read_tensors(tmp_path / "checkpoint")[1]["scaler"]["scale"] < 2**16
    fit(resumed, loss, plan, checkpoint=tmp_path / "checkpoint")
    assert resumed.weight.tolist() == whole.weight.tolist() != linear().weight.tolist()


def test_a_passing_nan_costs_only_the_updates_since_the_checkpoint(capsys):
    factors, model = iter([1.0] * 25 + [torch.nan] + [1.0] * 84), linear()
    curve = fit(model, lambda m: m(torch.ones(3)).square().sum() * next(factors), Plan(100, 0.01))
    assert [point["step"] for point in curve] == list(range(10, 101, 10)) and model.weight.isfinite().all()
    assert "from update 20 at half the learning rate" in capsys.readouterr().err


def test_the_remedies_for_nan_and_for_memory_keep_the_finished_folds():
    with pytest.raises(InputError, match="--set precision=float32"):
        fit(linear(), lambda m: m(torch.ones(3)).sum() * torch.nan, Plan(10, 0.1, dtype=torch.bfloat16))
    with pytest.raises(InputError, match="--set micro_batch="), hardware.process_group(CPU):
        raise torch.OutOfMemoryError
    remedied = Settings(precision="float32", micro_batch=32)
    assert weight_settings(Settings()) == weight_settings(remedied) != weight_settings(replace(remedied, batch=2))


def test_attention_gets_masks_that_the_fused_kernels_take():
    network, strides = Squeezeformer(8, 4, 2, 2, 3, 0.0), []
    for module in network.modules():
        if isinstance(module, SelfAttention):
            module.register_forward_pre_hook(lambda _, inputs: strides.append(inputs[1].stride(-1)))
    network(torch.ones(2, 16, 8), torch.ones(2, 16, dtype=torch.bool))
    assert strides == [1] * 4


def test_the_benchmark_counts_a_depthwise_convolution_as_depthwise():
    convolution = nn.Conv1d(64, 64, 15, padding=7, groups=64)
    assert training_flops(lambda: convolution(torch.ones(1, 64, 100))) == 3 * 2 * 64 * 100 * 15
