"""Reading masks of every kind (index, palette, colour, 16-bit) into class indices."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from simgap.core.errors import SimgapError, some
from simgap.core.images import deep_colour, has_deep_colour, image_size, open_image
from simgap.core.labels import IGNORE, Mask, Sample

_UNKNOWN = 254


def stored_values(path: Path, any_alpha: bool = False) -> tuple[np.ndarray, list[int] | None]:
    """A mask file's values, (H, W) or (H, W, 3), and its palette as 0xRRGGBB if it has one."""
    with open_image(path) as image:
        if image.format == "JPEG":
            raise SimgapError(f"{path}: JPEG blends a mask's values; export it again as PNG")
        if has_deep_colour(image):
            return deep_colour(path), None
        ImageOps.exif_transpose(image, in_place=True)
        if not any_alpha and _is_drawn_in_alpha(image):
            raise SimgapError(f"{path}: only its transparency varies; save that as a grey image")
        if image.mode in ("P", "PA"):
            palette = np.reshape(image.getpalette() or [], (-1, 3))
            return np.asarray(image.getchannel(0)), pack_colours(palette).tolist()
        values = np.asarray(image.getchannel(0) if image.mode == "LA" else image)
    values = values.astype(np.uint8) if values.dtype == bool else values
    return (values[..., :3] if values.ndim == 3 else values), None


def _is_drawn_in_alpha(image: Image.Image) -> bool:
    if image.mode not in ("LA", "RGBA"):
        return False
    *colours, alpha = (len(set(band.getextrema())) > 1 for band in image.split())
    return alpha and not any(colours)


def pack_colours(colours: np.ndarray) -> np.ndarray:
    wide = colours.astype(np.int32)
    return wide[..., 0] << 16 | wide[..., 1] << 8 | wide[..., 2]


def read_mask(mask: Mask) -> np.ndarray:
    """Class indices (H, W) in 8 bits, with IGNORE for pixels that have none."""
    values, palette = (mask.load(), None) if mask.load else stored_values(mask.path)
    if values.ndim == 3:
        return _from_colours(values, mask)
    return look_up(values, _palette_indices(palette, mask) if palette else mask.indices, mask.path)


def _palette_indices(palette: list[int], mask: Mask) -> dict[int, int]:
    """Indices rule, unless the palette is made of the table's colours in another order, as it is
    when an editor saves a colour mask with a palette of its own."""
    colours = mask.colours or {}
    by_colour = {value: colours[c] for value, c in enumerate(palette) if c in colours}
    if not mask.indices:
        return by_colour
    # Editors fill the rest of a palette with black, white or a ramp of greys.
    hues = [colour for colour in palette if colour % 0x010101]
    is_the_tables = set(hues or palette) <= colours.keys()
    agree = all(
        mask.indices.get(value, index) in (index, IGNORE)
        for value, index in by_colour.items()
        if palette.index(palette[value]) == value
    )
    return by_colour if is_the_tables and not agree else mask.indices


def _from_colours(values: np.ndarray, mask: Mask) -> np.ndarray:
    grey = bool((values[..., 1:] == values[..., :1]).all())
    if mask.colours and values.dtype == np.uint8:
        colours = pack_colours(values)
        if not (grey and mask.indices) or np.isin(colours, list(mask.colours)).all():
            return look_up(colours, mask.colours, mask.path, in_colour=True)
    # CARLA and SYNTHIA keep class numbers in red alone.
    if not grey and (mask.colours or values[..., 1:].any()):
        raise SimgapError(
            f"{mask.path}: a colour mask, but its class table has no colours; pass --names with a "
            "file of 'red green blue name' lines"
        )
    return look_up(values[..., 0], mask.indices, mask.path)


def look_up(
    values: np.ndarray,
    table: dict[int, int],
    path: Path,
    in_colour: bool = False,
    otherwise: int | None = None,
    advice: str = "pass the right table with --names (--pred-names for predictions)",
) -> np.ndarray:
    """Translate each value; one that `table` lacks becomes `otherwise`, or is an error."""
    stray = _UNKNOWN if otherwise is None else otherwise
    if values.dtype == np.uint8:
        lookup = [table.get(value, stray) for value in range(256)]
        indices = np.asarray(Image.fromarray(values).point(lookup))
    else:
        # Masks are long runs of one value, so each run is looked up once.
        flat = values.ravel()
        starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
        distinct, which = np.unique(flat[starts], return_inverse=True)
        found = np.array([table.get(value, stray) for value in distinct.tolist()], np.uint8)
        indices = np.repeat(found[which], np.diff(starts, append=flat.size)).reshape(values.shape)
    if (unknown := indices == _UNKNOWN).any():
        strays = np.unique(values[unknown]).tolist()
        shown = [tuple(v.to_bytes(3)) for v in strays] if in_colour else strays
        raise SimgapError(
            f"{path}: holds {some(shown)}, which its class table does not name; {advice}, or "
            "correct the mask"
        )
    return indices


def read_truth(sample: Sample) -> np.ndarray:
    """A sample's mask, checked against its photo where that is at hand."""
    assert sample.mask
    mask = read_mask(sample.mask)
    if sample.image and sample.image.is_file():
        require_size(sample.mask.path, mask, image_size(sample.image), sample.image)
    return mask


def require_stated_size(sample: Sample, shown: tuple[int, int]) -> None:
    """A photo must have the size that its labels state, or its boxes are somewhere else."""
    if sample.size and sample.size != shown:
        turned = " once its EXIF rotation is applied" if sample.size == shown[::-1] else ""
        raise SimgapError(
            f"{sample.image}: {shown[0]}x{shown[1]}{turned}, but its labels say {sample.size[0]}x"
            f"{sample.size[1]}; label it as it is shown, or save it as it was labelled"
        )


def require_size(path: Path, mask: np.ndarray, size: tuple[int, ...], other: Path) -> None:
    if mask.shape[::-1] != size:
        turned = " (is one turned by EXIF?)" if mask.shape == size else ""
        raise SimgapError(
            f"{path}: {mask.shape[1]}x{mask.shape[0]}, but {other} is {size[0]}x{size[1]}{turned}; "
            "export both at one size"
        )
