"""Where models run, and in what precision."""

from functools import cache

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


def autocast() -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, enabled=compute_dtype() == torch.bfloat16)


def precision() -> str:
    """What, besides its inputs, decides a model's exact numbers."""
    return f"{device().type} {str(compute_dtype()).removeprefix('torch.')}"


def has_matrix_units() -> bool:
    return torch.cpu._is_amx_tile_supported()
