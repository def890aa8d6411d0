"""Video files as unlabelled images. Sampled frames are kept in the cache, and a file is a clip."""

import math
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from simgap.core.cache import MARK, default_cache, digest
from simgap.core.errors import SimgapError
from simgap.core.files import new_folder
from simgap.core.images import MAX_PIXELS
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.data.folders import folder_split, images

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
SECONDS_APART = 1.0
MIN_FRAMES = 8
MAX_FRAMES = 1000  # of one video; the step changes to stay within them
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


def _sampled(video: Path) -> Iterator[tuple[int, bytes]]:
    """Each sampled frame's number, and the frame as a JPEG file that loses next to nothing."""
    import cv2

    unreadable = SimgapError(f"{video}: unreadable video; replace it, or convert it to MP4")
    with video.open("rb") as file:
        if not file.read(64).translate(None, _TEXT):  # FFmpeg would follow a playlist's addresses
            raise unreadable
    capture = cv2.VideoCapture(str(video.resolve()), cv2.CAP_FFMPEG)
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    rate = capture.get(cv2.CAP_PROP_FPS)
    if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise SimgapError(f"{video}: over the limit of {MAX_PIXELS:,} pixels a frame; shrink it")
    step = max(1, round(SECONDS_APART * rate) if 0 < rate < 1000 else 30)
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
        if not was_read and (not number or number < 0.9 * count - step):  # counts are estimates
            raise unreadable
        if not was_read:
            return
        yield number, cv2.imencode(".jpg", frame, quality)[1].tobytes()
