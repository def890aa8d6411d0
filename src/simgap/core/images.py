"""Opening and saving pictures, with errors that name the file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageFile, ImageOps

from simgap.core.errors import SimgapError, first_line

GREY = (114, 114, 114)  # of padding, and of regions that are painted out
MAX_PIXELS = 120_000_000
_FROM_PHONES = (".heic", ".heif", ".hif")
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pnm", *_FROM_PHONES),
)
UNREAD_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw"),
    *(".raw", ".exr", ".hdr", ".gif", ".jxl", ".jp2", ".tga"),
)
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM", "AVIF")  # none of these runs a program
_SENSOR_BITS = (8, 10, 12, 14, 16)
_EXIF_ORIENTATION = 0x0112

# MAX_PIXELS is the limit that applies; Pillow would warn below it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def open_image(path: Path, content: IO[bytes] | None = None) -> Iterator[ImageFile.ImageFile]:
    """Open lazily; a fault met while decoding inside the block is reported too."""
    formats: tuple[str, ...] = _FORMATS
    if path.suffix.casefold() in _FROM_PHONES:
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats = (*formats, "HEIF")
    try:
        with Image.open(content or path, formats=formats) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except FileNotFoundError:
        raise SimgapError(f"{path}: no such file; restore it or check the path") from None
    except Image.DecompressionBombError:
        raise SimgapError(f"{path}: over the limit of {MAX_PIXELS:,} pixels; shrink it") from None
    except (OSError, SyntaxError, ValueError) as error:
        cause = first_line(error).replace(f" {str(path)!r}", "")
        raise SimgapError(f"{path}: unreadable image ({cause}); replace or remove it") from None


def is_turned(image: Image.Image) -> bool:
    """Whether EXIF asks for a quarter turn, which swaps width and height."""
    exif = Image.Image.getexif(image)  # a PNG's own method would decode the picture
    # Pillow gives a TIFF's size as already turned.
    return image.format != "TIFF" and exif.get(_EXIF_ORIENTATION) in (5, 6, 7, 8)


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as the picture is shown, from its header alone."""
    with open_image(path) as image:
        return (image.height, image.width) if is_turned(image) else image.size


def read_image(path: Path, longest_side: int | None = None) -> np.ndarray:
    """RGB (H, W, 3) in 8 bits, turned as EXIF asks, and shrunk to `longest_side` if given."""
    with open_image(path) as file:
        image: Image.Image = file
        if longest_side:
            image.draft("RGB", (longest_side, longest_side))
        if has_deep_colour(file) or image.mode[0] in "IF":  # converting would clip, not scale
            values = np.asarray(image) if image.mode[0] in "IF" else deep_colour(path)
            image = Image.fromarray(_in_8_bits(values))
            image.info = file.info
        ImageOps.exif_transpose(image, in_place=True)
        image = image.convert("RGB")
        if longest_side:
            image.thumbnail((longest_side, longest_side))
        return np.array(image)


def has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Whether it has 16 bits in each of several channels, of which Pillow keeps the high byte."""
    return any(";16" in str(tile[3]) for tile in image.tile) and image.mode in ("RGB", "RGBA")


def deep_colour(path: Path) -> np.ndarray:
    import cv2

    values = cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise OSError("damaged 16-bit data")
    return values[..., 2::-1]


def _in_8_bits(values: np.ndarray) -> np.ndarray:
    """A camera may fill only 10, 12 or 14 of 16 bits, so white is the least that holds them all.
    Floats are shares of white, unless they go far above 1."""
    values = np.nan_to_num(values, posinf=0).clip(0)
    brightest = float(values.max())
    if values.dtype.kind == "f" and brightest < 2:
        return np.rint(255 * values.clip(max=1)).astype(np.uint8)
    levels = next((2**bits for bits in _SENSOR_BITS if brightest < 2**bits), brightest + 1)
    return (values * (256 / levels)).astype(np.uint8)


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    import cv2

    shrinks = width < 0.75 * image.shape[1]
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )


def resized_mask(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    import cv2

    return cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def with_jpeg(picture: np.ndarray, quality: int) -> np.ndarray:
    """An RGB picture as it would be after saving at that quality; 100 leaves it as it is."""
    import cv2

    if quality >= 100:
        return picture
    _, stored = cv2.imencode(".jpg", picture[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))
    return cv2.cvtColor(cv2.imdecode(stored, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Grey (8 or 16 bits) or RGB. OpenCV's default settings write five times as fast as Pillow."""
    import cv2

    path.parent.mkdir(parents=True, exist_ok=True)
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    path.write_bytes(cv2.imencode(".png", ordered)[1].tobytes())


def contact_sheet(pictures: list[np.ndarray], columns: int = 4, width: int = 400) -> Image.Image:
    """Pictures in a grid, each fitted into a cell of the first one's shape."""
    cell = (width, min(2 * width, max(1, width * pictures[0].shape[0] // pictures[0].shape[1])))
    columns = min(columns, len(pictures))
    sheet = Image.new("RGB", (columns * cell[0], -(-len(pictures) // columns) * cell[1]))
    for i, picture in enumerate(pictures):
        corner = (i % columns * cell[0], i // columns * cell[1])
        sheet.paste(ImageOps.contain(Image.fromarray(picture), cell), corner)
    return sheet
