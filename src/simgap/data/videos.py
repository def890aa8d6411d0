"""Video files as unlabelled images. A file is a clip.

Frames that are sampled to learn from are kept in the cache. Those that are predicted on may be very
many, and are read from the video as they are needed.
"""

import math
from collections.abc import Iterable, Iterator, Set
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from simgap.core.cache import MARK, default_cache, digest
from simgap.core.errors import SimgapError
from simgap.core.files import new_folder
from simgap.core.images import MAX_PIXELS, read_image
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.data.folders import folder_split, images

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
SECONDS_APART = 1.0
MIN_FRAMES = 8
MAX_FRAMES = 1000  # of one video; the step changes to stay within them
MAX_PREDICTED = 500_000  # frames of one video
USUAL_RATE = 30.0  # frames a second
WHOLE = 0.9  # of its stated frames, the least that a sound video has; the count is an estimate
_SEEK_BEYOND = 120  # frames; over a shorter step, decoding through is faster
_TEXT = bytes(range(32, 127)) + b"\t\r\n"


def video_samples(name: str, video: Path) -> list[Sample]:
    stat = video.stat()
    folder = (
        default_cache() / "videos" / digest(str(video.resolve()), stat.st_size, stat.st_mtime_ns)
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            with new_folder(folder) as scratch:
                (scratch / MARK).touch()
                for number, picture in _sampled(video):
                    (scratch / f"{number:07d}.jpg").write_bytes(picture)
    return [
        Sample(f"{name}_{number}", file, split=folder_split(name), clip=name)
        for number, file in images(folder).items()
    ]


def frame_samples(name: str, video: Path, step: int) -> list[Sample]:
    """One for every `step` frames, which only `pictures` can read."""
    import cv2

    capture = _opened(video)
    stated = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    too_long = SimgapError(
        f"{video}: over the limit of {MAX_PREDICTED:,} frames; cut it, or raise --every"
    )
    if stated > MAX_PREDICTED * step:
        raise too_long
    count = sum(islice(iter(capture.grab, False), MAX_PREDICTED * step + 1))
    if count > MAX_PREDICTED * step:
        raise too_long
    if not count or count < WHOLE * stated - 1:
        raise _unreadable(video)
    return [
        Sample(f"{name}_{number:07d}", video, split=folder_split(name), clip=name, frame=number)
        for number in range(0, count, step)
    ]


def pictures(samples: Iterable[Sample]) -> Iterator[np.ndarray]:
    """Each one's RGB pixels. The frames of one video must come in order."""
    for path, own in groupby(samples, lambda sample: sample.image or Path()):
        numbers = [sample.frame for sample in own]
        if numbers[0] is None:
            yield from (read_image(path) for _ in numbers)
        else:
            yield from _frames(path, set(numbers))


def _frames(video: Path, numbers: Set[int | None]) -> Iterator[np.ndarray]:
    import cv2

    capture = _opened(video)
    for number in range(max(n or 0 for n in numbers) + 1):
        if not capture.grab():
            raise _unreadable(video)
        if number in numbers:
            yield cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)


def frame_rate(video: Path) -> float:
    import cv2

    rate = _opened(video).get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate < 1000 else USUAL_RATE


def write_video(path: Path, frames: Iterator[np.ndarray], rate: float) -> None:
    """As MPEG-4, which every build of OpenCV can write."""
    import cv2

    first = next(frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    rate = max(round(rate, 2), 0.01)  # MPEG-4 holds it as a ratio of 16-bit numbers
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(path.resolve()), cv2.CAP_FFMPEG, codec, rate, first.shape[1::-1])
    if not writer.isOpened():
        raise SimgapError(f"{path.name}: this video cannot be written; pass --no-draw")
    for frame in chain([first], frames):
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()


def _unreadable(video: Path) -> SimgapError:
    return SimgapError(f"{video}: unreadable video; replace it, or convert it to MP4")


def _opened(video: Path) -> Any:
    import cv2

    with video.open("rb") as file:
        if not file.read(64).translate(None, _TEXT):  # FFmpeg would follow a playlist's addresses
            raise _unreadable(video)
    capture = cv2.VideoCapture(str(video.resolve()), cv2.CAP_FFMPEG)
    if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise SimgapError(f"{video}: over the limit of {MAX_PIXELS:,} pixels a frame; shrink it")
    return capture


def _sampled(video: Path) -> Iterator[tuple[int, bytes]]:
    """Each sampled frame's number, and the frame as a JPEG file that loses next to nothing."""
    import cv2

    capture = _opened(video)
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    step = max(1, round(SECONDS_APART * frame_rate(video)))
    if count > 0:  # a stream that was recorded live may not say
        step = max(1, min(step, count // MIN_FRAMES), math.ceil(count / MAX_FRAMES))
    numbers = range(0, count if count > 0 else step * MAX_FRAMES, step)
    quality = (cv2.IMWRITE_JPEG_QUALITY, 98, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111)
    for number in track(numbers, len(numbers), f"sampling {video.name}"):
        if step > _SEEK_BEYOND and count > 0:
            capture.set(cv2.CAP_PROP_POS_FRAMES, number)
        else:
            for _ in range(step - 1 if number else 0):
                capture.grab()
        was_read, frame = capture.read()
        if not was_read and (not number or number < WHOLE * count - step):
            raise _unreadable(video)
        if not was_read:
            return
        yield number, cv2.imencode(".jpg", frame, quality)[1].tobytes()
