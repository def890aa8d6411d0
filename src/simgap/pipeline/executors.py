"""Where steps run: in this process, on each of this machine's GPUs, or on a Dask cluster."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

from simgap.core.errors import SimgapError, first_line
from simgap.core.progress import say

CONNECT_SECONDS = 15


class InlineExecutor(Executor):
    """Runs each job as it is submitted; every stage already uses all of a machine's cores."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class DaskExecutor(Executor):
    """The scheduler gives a lost worker's job to another. Where workers declare the resource
    GPU, a job that wants one has it to itself."""

    def __init__(self, client: Any) -> None:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        has_gpus = any(worker["resources"].get("GPU") for worker in workers)
        self._anywhere = client.get_executor(pure=False)
        self.on_gpu = client.get_executor(pure=False, resources={"GPU": 1} if has_gpus else None)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        return self._anywhere.submit(fn, *args, **kwargs)


def on_gpu(executor: Executor) -> Executor:
    """The way to submit a job that wants a GPU."""
    return executor.on_gpu if isinstance(executor, DaskExecutor) else executor


@contextmanager
def open_executor(
    scheduler: str | None, given: Executor | None, workers: int = 1
) -> Iterator[Executor | None]:
    """The one given, else the scheduler's, else `workers` processes, else one for each GPU."""
    if bool(scheduler) + bool(given) + (workers > 1) > 1:
        raise SimgapError("work can run in one place; pass a scheduler, an executor or workers")
    if scheduler:
        with _connect(scheduler) as client:
            if not client.nthreads():
                say(f"waiting for a worker to join {scheduler}")
                client.wait_for_workers(1)
            yield DaskExecutor(client)
    elif workers > 1:
        with _cancelling(ProcessPoolExecutor(workers, get_context("spawn"))) as pool:
            yield pool
    elif not given and len(gpus := visible_gpus()) > 1:
        with _cancelling(gpu_pool(gpus)) as pool:
            yield pool
    else:
        yield given


@contextmanager
def _cancelling(pool: Executor) -> Iterator[Executor]:
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise SimgapError("--scheduler needs Dask; run 'pip install distributed'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise SimgapError(
            f"--scheduler {address}: {first_line(error)}; start 'dask scheduler', and give the "
            "address that it prints"
        ) from None


def visible_gpus() -> list[str]:
    """Asked of the driver, as importing torch would take seconds."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in chosen.split(",") if gpu]
    if not (program := shutil.which("nvidia-smi")):
        return []
    query = [program, "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if listed.returncode else listed.stdout.split()


def gpu_pool(gpus: list[str]) -> ProcessPoolExecutor:
    """A process for each GPU, which sees that one alone."""
    context = get_context("spawn")
    free = context.SimpleQueue()
    for gpu in gpus:
        free.put(gpu)
    return ProcessPoolExecutor(len(gpus), context, _take_gpu, (free,))


def _take_gpu(free: Any) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = free.get()
