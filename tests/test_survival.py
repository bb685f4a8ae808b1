"""Kills, full disks, a second run, and more than one process."""

import errno
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
import torch
from pipeline import CHECKOUT, TINY, egogat, finish, newest, refused, snapshot, start, steps

from lib.config import Settings
from lib.errors import InputError
from lib.io.files import write_stretches
from lib.io.tensors import read_tensors
from lib.training.loop import Plan, fit
from lib.work import parallel
from lib.work.folder import open_work


def weights(work):
    return read_tensors(Path(work, "model/member_0.safetensors"))[0]


def interrupt(arguments, once, how):
    # A shell's background job ignores Ctrl-C, and so would its children.
    process = start("-m", "lib", *arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not once() and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(how)
    return finish(process, 130 if how == signal.SIGINT else -how)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_killed_runs_resume_to_the_same_weights(small):
    options = ["run", "--data", small / "data", "--out", small / "sub.csv", *TINY, *steps(160)]
    egogat(*options, "--work", "whole")
    options += ["--work", small / "work"]
    for made in ("pose/*/*.json", "features/*/[0-9]*.npy", "trained/*/*.checkpoint"):
        interrupt(
            options, lambda made=made: any(not p.name.startswith(".") for p in Path("work").glob(made)), signal.SIGKILL
        )
    checkpoint = next(Path("work").glob("trained/*/member_0.checkpoint"))
    saved = checkpoint.stat().st_mtime_ns
    output = interrupt(options, lambda: checkpoint.stat().st_mtime_ns > saved, signal.SIGINT)
    assert "resuming from update" in output and "Traceback" not in output
    egogat(*options)
    torch.testing.assert_close(weights("work"), weights("whole"), rtol=0, atol=0)


def test_a_second_run_on_one_folder_is_refused(small):
    with open_work(Path("work"), create=True):
        assert "another command" in finish(start(CHECKOUT / "01_preprocess.py", cwd=small), code=1)
    egogat("preprocess")


def test_a_folder_of_the_users_own_is_not_taken_for_a_work_folder(small, capsys):
    Path("work/model").mkdir(parents=True)
    assert "not a work folder" in refused(capsys, "run")


def test_a_full_disk_leaves_the_old_file(tmp_path):
    def stretches():
        yield [1]
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_stretches(tmp_path / "a.npy", (1,), "int16", [[7]])
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=r"a\.npy: cannot be written \(No space"):
        write_stretches(tmp_path / "a.npy", (2,), "int16", stretches())
    assert snapshot(tmp_path) == before


def test_a_nan_loss_stops_with_the_last_checkpoint_intact(tmp_path):
    factors = iter([1.0] * 25 + [torch.nan] * 75)
    with pytest.raises(InputError, match="NaN"):
        fit(
            torch.nn.Linear(2, 1),
            lambda m: m(torch.ones(2)).sum() * next(factors),
            Plan(100, 0.1),
            checkpoint=tmp_path / "c",
        )
    tensors, state = read_tensors(tmp_path / "c")
    assert state["progress"]["updates"] == 20 and all(tensor.isfinite().all() for tensor in tensors.values())


def test_early_stopping_keeps_the_best_weights():
    model, losses, seen = torch.nn.Linear(1, 1), iter([3, 1, 2, 2, 0]), []

    def held_out(average):
        seen.append(average.bias.item())
        return next(losses)

    curve = fit(model, lambda m: m(torch.ones(1)).sum(), Plan(100, 0.1, patience=2), held_out)
    assert len(curve) == 4 and model.bias.item() == seen[1] != seen[3]


def test_torchrun_trains_on_two_processes(small):
    egogat("preprocess", *TINY, *steps(200))
    egogat("features")
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
    ]
    process = start(
        *torchrun, "--local-addr=127.0.0.1", CHECKOUT / "03_train.py", cwd=small, env={"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert finish(process).count("3. training") == 1
    egogat("tune")
    assert newest(Path("work"), "runs/*/run.json")["score"] > 0.5


def test_many_videos_go_to_processes_and_give_the_same_output(small, monkeypatch):
    def outputs(work):
        egogat("run", "--work", work, "--out", f"{work}/sub.csv", *TINY, *steps(60), "--set=workers=2")
        egogat("export", "--work", work, "--out", f"{work}/export")
        egogat("report", "--work", work, "--out", f"{work}/report.html")
        patterns = ("sub.csv", "model/model.json", "probabilities/*/*.parquet", "export/*.csv", "export/*/*")
        return {path.relative_to(work): path.read_bytes() for pattern in patterns for path in Path(work).glob(pattern)}

    on_threads = outputs("few")
    monkeypatch.setattr(parallel, "MANY", 2)
    assert os.getpid() not in parallel.parallel_map(lambda _: os.getpid(), range(2), Settings(workers=2), "")
    assert outputs("many") == on_threads and len(on_threads) > 30


@pytest.mark.parametrize(("backend", "most"), [("threads", 3), ("processes", 1)])
def test_long_videos_together_use_no_more_threads_than_there_are_workers(backend, most):
    def part(_):
        time.sleep(0.01)
        return threading.current_thread().name

    def video(_):
        return set(parallel.side_by_side(part, range(6), 3))

    parallel.side_by_side(part, range(2), 3)
    used = set().union(*parallel.parallel_map(video, range(3), Settings(workers=3, backend=backend), ""))
    assert 0 < len(used) <= most


def test_worker_processes_follow_a_change_of_folder(tmp_path, monkeypatch):
    machine = Settings(workers=2, backend="processes")
    for folder in (tmp_path.parent, tmp_path):
        monkeypatch.chdir(folder)
        assert set(parallel.parallel_map(lambda _: Path.cwd(), range(2), machine, "")) == {folder}


def test_dask_gives_the_same_output(trained, tmp_path):
    distributed = pytest.importorskip("dask.distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        backend = f"--set=backend={cluster.scheduler_address}"
        egogat("preprocess", "--data", trained / "data", "--work", tmp_path / "work", backend, "--set=rate=7.5")
        egogat("features", "--work", tmp_path / "work")
        egogat(
            "predict",
            "--model",
            trained / "work/model",
            "--data",
            trained / "data",
            "--out",
            tmp_path / "sub.csv",
            backend,
        )
        assert cluster.scheduler.n_tasks > 3
    assert (tmp_path / "sub.csv").read_bytes() == (trained / "sub.csv").read_bytes()
    arrays = [*trained.glob("work/pose/*/*.npy"), *trained.glob("work/features/*/*.npy")]
    assert arrays and all((tmp_path / path.relative_to(trained)).read_bytes() == path.read_bytes() for path in arrays)
