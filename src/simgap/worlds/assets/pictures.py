"""Users' textures and HDR skies."""

import io
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from simgap.core.errors import SimgapError
from simgap.core.files import read_bytes
from simgap.core.images import open_image
from simgap.worlds.scene import Texture

MAX_TEXTURE_SIDE = 1024  # larger textures are shrunk to it
CLEAR = 0.1  # a see-through surface has no single label, so it is solid down to this opacity
MAX_SKY_COLUMNS = 2048
_LEVELS = np.arange(256) / 255
LINEAR = np.where(_LEVELS < 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(
    np.float32
)


def texels(path: Path, content: bytes | None = None) -> np.ndarray:
    """8-bit RGBA, top row first. `content` is a picture that `path` embeds."""
    with open_image(path, io.BytesIO(content) if content else None) as file:
        picture = ImageOps.exif_transpose(file).convert("RGBA")
    # Band by band: shrunk together, colours would be weighted by an alpha that may mean nothing.
    bands = picture.split()
    for band in bands:
        band.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE), Image.Resampling.BOX)
    return np.asarray(Image.merge("RGBA", bands))


def as_texture(rgba: np.ndarray, cutoff: float | None = None, span: float = 1.0) -> Texture:
    """With `cutoff`, texels whose alpha is under it are holes."""
    holes = None if cutoff is None else rgba[..., 3] < 255 * cutoff
    return Texture(
        LINEAR[rgba[..., :3]], span, holes if holes is not None and holes.any() else None
    )


@lru_cache(maxsize=64)
def photo_texture(path: Path, span: float, version: str) -> Texture:
    """Upright on a wall. `version` changes when the file does."""
    return as_texture(texels(path)[::-1], span=span)


@lru_cache(maxsize=16)
def hdr_sky(path: Path, version: str) -> np.ndarray:
    """A Radiance panorama as `Light.sky`, scaled so that the sky's typical radiance is 1."""
    content = read_bytes(path)
    try:
        stored = (
            cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
            if content.startswith(b"#?")
            else None
        )
    except cv2.error:
        stored = None
    if stored is None or not stored.any():
        raise SimgapError(f"{path}: not a Radiance HDR panorama; save it as one")
    columns = min(stored.shape[1], MAX_SKY_COLUMNS)
    sky = cv2.resize(stored, (columns, max(1, columns // 2)), interpolation=cv2.INTER_AREA)
    sky = np.ascontiguousarray(sky[:, ::-1, ::-1])  # panoramas turn clockwise, and OpenCV gives BGR
    return sky / (np.median(sky[: max(1, len(sky) // 2)]) or sky.mean())
