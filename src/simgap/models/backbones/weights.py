"""Pretrained weights, from the Hugging Face hub or from a folder."""

import logging
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from simgap.core.errors import SimgapError, first_line
from simgap.core.progress import say

FILE_NAME = "model.safetensors"
LONGEST_WAIT_S = 86_400  # the hub's HTTP client overflows on a wait past 24 days


def find_weights(source: str, download: bool = True) -> Path:
    """A file, a folder that holds one, or a hub name, which is fetched only the first time."""
    local = Path(source).expanduser()
    if local.exists():
        return local / FILE_NAME if local.is_dir() else local
    if local.is_absolute() or source.startswith(".") or source.count("/") != 1:
        raise SimgapError(f"{source}: no such weights; give a folder or a hub name (owner/model)")
    import huggingface_hub as hub
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_S)
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # its retries would bury the one line that matters
    try:
        if isinstance(cached := hub.try_to_load_from_cache(source, FILE_NAME), str):
            return Path(cached)
        if download:
            say(f"fetching the weights {source} from the Hugging Face hub")
        return Path(hub.hf_hub_download(source, FILE_NAME, local_files_only=not download))
    except Exception as error:  # the hub raises its own errors and its HTTP client's
        raise SimgapError(
            f"{source}: its weights cannot be fetched ({first_line(error)[:80]}); check the "
            f"connection to huggingface.co, or set 'weights' to a folder that holds {FILE_NAME}"
        ) from None
    finally:
        hub_log.setLevel(level)


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise SimgapError(
            f"{path}: unusable weights ({first_line(error)}); replace the file"
        ) from None


def load_weights(module: nn.Module, path: Path, tensors: dict[str, Tensor] | None = None) -> None:
    """Fill every parameter of `module`; the file may hold more, such as a classifier."""
    try:
        fits = not module.load_state_dict(
            read_weights(path) if tensors is None else tensors, strict=False
        ).missing_keys
    except RuntimeError:
        fits = False
    if not fits:
        raise SimgapError(
            f"{path}: holds the weights of another model; check 'weights' and 'model'"
        )


def save_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    """safetensors refuses tensors that share memory, such as tied weights; those are copied."""
    stored = {}
    storages = set()
    for name, tensor in tensors.items():
        tensor = tensor.contiguous()
        storage = tensor.untyped_storage().data_ptr()
        stored[name] = tensor.clone() if storage in storages else tensor
        storages.add(storage)
    save_file(stored, path, metadata)
