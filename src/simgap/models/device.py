"""Where models run, and in what precision."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import torch


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def compute_dtype() -> torch.dtype:
    """bfloat16 where the processor has it; emulating it is slower than float32."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(enabled: bool = True) -> torch.autocast:
    return torch.autocast(
        device().type, torch.bfloat16, enabled and compute_dtype() == torch.bfloat16
    )


def own_randomness() -> AbstractContextManager[None]:
    """Inside the block, torch's seeds may be set, and the caller's are restored after it. Left to
    itself, torch would start every GPU that it counts, even one whose driver is too old."""
    return torch.random.fork_rng([torch.cuda.current_device()] if device().type == "cuda" else [])


def precision() -> str:
    """What, besides its inputs, decides a model's exact numbers."""
    return f"{device().type} {str(compute_dtype()).removeprefix('torch.')}"


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc hands each large tensor back to the system, and then faults its pages in again at
    the next step, which costs a tenth of the time. Inside the block, it keeps them."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    trim_threshold = -1
    mmap_threshold = -3
    mmap_max = -4
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, 1 << 30)
    try:
        yield
    finally:  # the values that glibc reaches by itself in a process with large arrays
        for setting, value in (
            (mmap_max, 65536),
            (mmap_threshold, 32 << 20),
            (trim_threshold, 64 << 20),
        ):
            libc.mallopt(setting, value)
        libc.malloc_trim(0)


def has_matrix_units() -> bool:
    return torch.cpu._is_amx_tile_supported()


def channels_last(network: Any) -> Any:
    """The memory layout in which convolutions are fastest."""
    return network.to(memory_format=torch.channels_last)
