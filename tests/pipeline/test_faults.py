"""Damage, failures and other machines."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from samples import IN_BARE_STREET, files_of

import simgap
from simgap import SimgapError
from simgap.pipeline import executors
from simgap.pipeline.cache import open_runner
from simgap.pipeline.steps import Stage, Step

PLAIN = Stage("plain", 1)


@pytest.fixture(scope="module")
def tiny(weights):
    return {
        **IN_BARE_STREET,
        "frames": {"train": 19, "test": 2},
        "size": "56x42",
        "draws": 50,
        "train": {"steps": 6, "weights": weights},
    }


@pytest.fixture(scope="module")
def local(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    return simgap.run("quickstart", out=folder / "out", set=tiny, cache=folder / "cache")


def scores(results):
    return [(run.sim.score, run.real.score) for run in results.runs]


def pictures(results):
    return [
        files_of(Path(score.data, kind))
        for run in results.runs
        for score in (run.sim, run.real)
        for kind in ("images", "semantic")
    ]


@pytest.fixture(scope="module")
def cluster():
    here = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, memory_limit=0, **here
    ) as started:
        yield started


def test_a_cluster_that_loses_a_worker_gives_the_local_result(cluster, tiny, local, tmp_path):
    with Client(cluster) as client:
        processes = client.run(os.getpid)

        def kill_a_trainer():
            while not list(tmp_path.glob("cache/steps/train-*.partial")):
                time.sleep(0.01)
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            os.kill(processes[busy], signal.SIGKILL)

        threading.Thread(target=kill_a_trainer, daemon=True).start()
        results = simgap.run("quickstart", set=tiny, scheduler=cluster.scheduler_address)
        client.wait_for_workers(2)
        assert set(client.run(os.getpid).values()) != set(processes.values())
    assert pictures(results) == pictures(local)
    assert sum(scores(results), ()) == pytest.approx(sum(scores(local), ()), abs=0.2)


def test_render_on_a_cluster_gives_the_same_files(cluster, tmp_path, cli):
    command = ("render", "refuelling", "-n", 22, "--size", "32x24", "--engine", "lambert", "--out")
    assert (
        cli(*command, "here").code
        == cli(*command, "there", "--scheduler", cluster.scheduler_address).code
        == 0
    )
    assert files_of(tmp_path / "here") == files_of(tmp_path / "there")


def test_steps_that_want_a_gpu_go_to_workers_that_have_one(cluster, tmp_path):
    with Client(cluster) as client:
        chosen, process = next(iter(client.run(os.getpid).items()))

        async def declare(dask_worker, count):
            await dask_worker.set_resources(GPU=count)

        client.run(declare, count=1, workers=[chosen])
        on_gpu = executors.on_gpu(executors.DaskExecutor(client))
        assert {future.result() for future in [on_gpu.submit(os.getpid) for _ in range(8)]} == {
            process
        }


def test_each_local_gpu_gets_a_process_of_its_own(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with executors.open_executor(None, None) as pool:
        seen = {pool.submit(os.getenv, "CUDA_VISIBLE_DEVICES").result() for _ in range(4)}
    assert seen <= {"3", "5"}


def test_threads_of_one_process_give_the_local_result(tiny, local):
    with ThreadPoolExecutor(3) as pool:
        assert scores(simgap.run("quickstart", set=tiny, executor=pool)) == scores(local)


def test_any_damaged_file_in_the_cache_is_made_again(tiny, local, tmp_path):
    simgap.run("quickstart", set=tiny)
    steps = tmp_path / "cache/steps"
    flipped = [
        next(steps.glob("train-*/model.safetensors")),
        next(tmp_path.glob("cache/features/*/*")),
    ]
    for file in (*flipped, next(steps.glob("trace-*/*.npz"))):
        file.write_bytes(file.read_bytes()[:-4000] + bytes(4000))
    for folder in steps.glob("dataset-*/images"):
        (folder / "000001.png").unlink()
    next(steps.glob("score-*/tally.npz")).write_bytes(b"")
    next(steps.glob("predict-*/.step.json")).write_text("{")
    results = simgap.run("quickstart", set=tiny)
    assert (scores(results), pictures(results)) == (scores(local), pictures(local))
    for name in ("lambert", "pathtrace"):
        file = Path("models", name, "model.safetensors")
        assert (results.folder / file).read_bytes() == (local.folder / file).read_bytes()


def test_a_failed_run_is_reported_and_the_others_finish(tiny, local, tmp_path, monkeypatch):
    from simgap.train import training

    def out_of_memory_once(*arguments):
        monkeypatch.undo()
        monkeypatch.chdir(tmp_path)
        raise MemoryError("too large")

    monkeypatch.setattr(training, "train_model", out_of_memory_once)
    with pytest.raises(SimgapError, match="lambert: training: MemoryError: too large"):
        simgap.run("quickstart", out="out", set=tiny, cache="cache")
    stored = json.loads((tmp_path / "out/results.json").read_text())
    assert ([run["name"] for run in stored["runs"]], len(stored["failures"])) == (["pathtrace"], 1)
    assert "These steps failed" in (tmp_path / "out/report.html").read_text()
    assert scores(simgap.run("quickstart", out="out", set=tiny, cache="cache")) == scores(local)


def test_the_cache_is_shown_verified_and_pruned_but_not_while_in_use(tmp_path, cli):
    def fill(folder):
        (folder / "file").write_bytes(bytes(1000))

    (tmp_path / "cache/steps").mkdir(parents=True)
    (tmp_path / "cache/steps/my-notes").write_text("mine")
    with open_runner(None, None, None) as runner:
        old, rotten, fresh = steps = [Step(PLAIN, "", n, fill) for n in range(3)]
        runner.complete(steps)
        assert "a study is using it" in cli("cache", "--prune").refusal()
    for path in (runner.folder(old), runner.folder(old) / ".step.json"):
        os.utime(path, (0, 0))
    file = runner.folder(rotten) / "file"
    times = file.stat()
    file.write_bytes(b"x" * 1000)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert cli("cache", "--json").json()["kinds"][0]["entries"] == 3
    simgap.cache(prune=True, older_than=30, verify=True)
    assert [runner.folder(step).exists() for step in steps] == [False, False, True]
    assert cli("cache", "--prune", "--json").json()["bytes"] == 0
    assert not runner.folder(fresh).exists() and (tmp_path / "cache/steps/my-notes").exists()


def test_a_study_killed_at_random_carries_on(weights):
    harness = Path(__file__).parents[2] / "tools" / "faults.py"
    settings = ("--set", f"train.weights={weights}", "--set", "runs.lambert=null")
    settings += ("--set", "frames={train: 8, test: 2}", "--set", "train.steps=30")
    done = subprocess.run(
        [sys.executable, harness, "--kills", "1", *settings], capture_output=True, text=True
    )
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 1), done.stderr
