"""The steps of `tune`: the features of the real frames, and of rendered ones under a sensor."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image, ImageOps

from simgap.core.files import read_json, write_json
from simgap.core.images import read_image
from simgap.core.labels import Sample
from simgap.core.progress import track
from simgap.core.threads import thread_map
from simgap.diagnose.tuning_features import scene_features, sensor_features
from simgap.pipeline.steps import Runner, Stage, Step
from simgap.render.source import Source
from simgap.study.steps.backbone import backbone_file, model_device, weights_key
from simgap.study.steps.render import traced_frames

Part = Literal["sensor", "scene"]
STAGES = {"sensor": Stage("tuning", 1), "scene": Stage("tuning", 1, model_device)}
SHOWN = 4  # frames of each step that are kept for the report


def real_features(
    runner: Runner,
    part: Part,
    samples: list[Sample],
    key: str,
    size: tuple[int, int],
    weights: str | None,
) -> Step:
    identity = (part, key, size, weights_key(weights))
    work = partial(_of_photos, part, samples, size, weights)
    return runner.step(STAGES[part], f"measuring the {part} in the real images", identity, work)


def rendered_features(
    runner: Runner,
    part: Part,
    source: Source,
    shards: list[Step],
    spp: int,
    seeds: list[int],
    size: tuple[int, int],
    weights: str | None,
) -> Step:
    """Each traced frame is developed at `size` once for each of `seeds`."""
    identity = (part, source.sensor.model_dump(), seeds, size, weights_key(weights))
    folders = [runner.folder(shard) for shard in shards]
    work = partial(_of_renders, part, source, folders, spp, seeds, size, weights)
    label = f"measuring the {part} in rendered frames"
    return runner.step(STAGES[part], label, identity, work, (shard.key for shard in shards))


def stored_features(folder: Path) -> tuple[np.ndarray, list[int], list[dict[str, Any]]]:
    """The features, the widths of their blocks, and the values drawn for each frame."""
    with np.load(folder / "features.npz") as stored:
        blocks = list(stored.values())
    drawn = read_json(folder / "drawn.json")
    return np.hstack(blocks, dtype=np.float64), [block.shape[1] for block in blocks], drawn


def _of_photos(
    part: Part, samples: list[Sample], size: tuple[int, int], weights: str | None, folder: Path
) -> None:
    def photo(sample: Sample) -> tuple[np.ndarray, dict]:
        image = Image.fromarray(read_image(sample.image or Path()))
        return np.asarray(ImageOps.fit(image, size, Image.Resampling.LANCZOS)), {}

    _measure(part, thread_map(photo, samples, "measuring"), weights, folder)


def _of_renders(
    part: Part,
    source: Source,
    shards: list[Path],
    spp: int,
    seeds: list[int],
    size: tuple[int, int],
    weights: str | None,
    folder: Path,
) -> None:
    def develop(job: tuple) -> tuple[np.ndarray, dict]:
        index, frame, seed = job
        radiance = cv2.resize(frame.radiance.astype(np.float32), size)
        picture, drawn = source.sensor.develop(radiance, seed, index)
        return picture, frame.parameters | drawn | {"frame": index}

    def developed() -> Iterator[tuple[np.ndarray, dict]]:
        for shard in track(shards, len(shards), "measuring"):
            jobs = [(*traced, seed) for seed in seeds for traced in traced_frames([shard], spp)]
            yield from thread_map(develop, jobs)

    _measure(part, developed(), weights, folder)


def _measure(
    part: Part, frames: Iterable[tuple[np.ndarray, dict]], weights: str | None, folder: Path
) -> None:
    drawn: list[dict] = []

    def pictures() -> Iterator[np.ndarray]:
        for picture, values in frames:
            if len(drawn) < SHOWN:
                Image.fromarray(picture).save(folder / f"{len(drawn)}.png", compress_level=1)
            drawn.append(values)
            yield picture

    if part == "scene":
        blocks = scene_features(pictures(), backbone_file(weights))
    else:
        blocks = [np.array(list(thread_map(sensor_features, pictures())))]
    np.savez(folder / "features.npz", *blocks)
    write_json(folder / "drawn.json", drawn)
