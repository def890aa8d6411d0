"""Fitting a world's priors to unlabelled real images, round by round."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from simgap.core.errors import SimgapError
from simgap.core.images import image_size
from simgap.core.priors import Prior, priors_in
from simgap.core.progress import say
from simgap.core.seeds import derive_seed
from simgap.core.settings import nested
from simgap.data.dataset import Dataset
from simgap.data.fingerprint import content_key
from simgap.diagnose.fitting import Batch, blind_to, distance, fit_positions, standardised
from simgap.diagnose.tunable_params import TunableParams
from simgap.measure.resampling import some_frames
from simgap.pipeline.steps import Runner
from simgap.render.settings import ENGINE_KEYS, TraceSettings
from simgap.render.source import Source, load_source
from simgap.study.steps.render import trace_steps
from simgap.study.tune.settings import TuneSettings
from simgap.study.tune.steps import Part, real_features, rendered_features, stored_features

MIN_IMAGES = 8
LONGEST_SIDE = 480  # of the renders, where the real images are larger
SENSOR_FRAMES = 0.4  # of a round's frames; these are traced once, and developed twice a round
SCENE_SIDE = 240
SCENE_SPP = 4
MAX_MOVE = 3.0  # standard deviations a round, as the regression knows little beyond its frames
SETBACK = 0.1  # of the first distance; a last round that is worse by this much is undone


@dataclass
class Tuned:
    source: Source
    first: dict[str, Prior]
    changes: dict[str, Prior] = field(default_factory=dict)
    distances: dict[str, list[float]] = field(default_factory=dict)
    pictures: dict[str, Path] = field(default_factory=dict)  # folders: real, before and after


def tuned_source(
    runner: Runner, source: Source, images: Dataset, settings: TuneSettings, sensor_only: bool
) -> Tuned:
    """The sensor comes first, as its flaws would be misread as another scene; and again last, as
    the scene decides what it has to work on."""
    tuner = _Tuner(runner, source, images, settings)
    tuner.fit("sensor")
    if not sensor_only:
        tuner.fit("scene")
        tuner.fit("sensor")
    return tuner.result


def tuning_size(images: Dataset, settings: TuneSettings) -> tuple[int, int]:
    width, height = image_size(images.samples[0].image or Path())
    scale = min(1, LONGEST_SIDE / max(width, height))
    return settings.size or (max(8, round(width * scale)), max(8, round(height * scale)))


class _Tuner:
    def __init__(
        self, runner: Runner, source: Source, images: Dataset, settings: TuneSettings
    ) -> None:
        if len(images) < MIN_IMAGES:
            raise SimgapError(
                f"{images}: has {len(images)} images; tuning needs {MIN_IMAGES} or more"
            )
        self._runner = runner
        self._settings = settings
        self._start = source
        self._real = some_frames(images.samples)
        self._key = content_key(images, None)
        self._size = tuning_size(images, settings)
        sensor = priors_in(source.sensor, "sensor.")
        scene = priors_in(source.priors)
        scene = {key: prior for key, prior in scene.items() if not key.startswith("labels.")}
        self._params = {"sensor": TunableParams(sensor), "scene": TunableParams(scene)}
        self._positions = {part: np.zeros(len(d.params)) for part, d in self._params.items()}
        self._scales: dict[str, Callable[[np.ndarray], np.ndarray]] = {}
        self.result = Tuned(source, scene | sensor)

    def fit(self, part: Part) -> None:
        runner = self._runner
        params = self._params[part]
        settings = self._settings
        step = real_features(runner, part, self._real, self._key, self._size, settings.weights)
        runner.complete([step])
        self.result.pictures["real"] = runner.folder(step)
        real = stored_features(runner.folder(step))[0]
        batches = list[Batch]()
        tried = []
        for number in range(settings.rounds if params.params else 0):
            features, blocks, drawn = self._look(part, number)
            if part not in self._scales:
                self._scales[part] = self._scale(part, features, blocks)
            ours, theirs = map(self._scales[part], (features, real))
            if part == "sensor":  # its effects curve, so earlier rounds would mislead
                batches.clear()
            batches.append(
                Batch(ours, params.positions(drawn), np.array([d["frame"] for d in drawn]))
            )
            tried.append((distance(ours, theirs), now := self._positions[part]))
            say(f"{part}, round {number + 1} of {settings.rounds}: distance {tried[-1][0]:.2f}")
            wanted = fit_positions(batches, theirs, [sample.clip for sample in self._real])
            self._move(part, np.where(wanted, wanted.clip(now - MAX_MOVE, now + MAX_MOVE), 0))
        distances = [apart for apart, _ in tried]
        if tried and distances[-1] > min(distances) + SETBACK * distances[0]:
            self._move(part, tried[int(np.argmin(distances))][1])
        self.result.distances.setdefault(part, []).extend(distances)

    def _scale(
        self, part: Part, first: np.ndarray, blocks: list[int]
    ) -> Callable[[np.ndarray], np.ndarray]:
        """The first batch sets the units. For scenes, what only quick renders show is taken out."""
        scale = partial(standardised, like=first, blocks=blocks)
        if part == "sensor":
            return scale
        quick, full = (
            self._features(part, self._tracing(kind), self._sensor_frames(), [0])
            for kind in ("scene", "sensor")
        )
        blind = blind_to(scale(stored_features(quick)[0]) - scale(stored_features(full)[0]))
        return lambda features: (scaled := scale(features)) - scaled @ blind @ blind.T

    def _move(self, part: Part, positions: np.ndarray) -> None:
        self._positions[part] = positions
        moved_to = (params.moved_to(self._positions[name]) for name, params in self._params.items())
        self.result.changes = {key: prior for own in moved_to for key, prior in own.items()}
        changes = nested({key: prior.written() for key, prior in self.result.changes.items()})
        self.result.source = load_source(self._start.written(), changes)

    def _look(self, part: Part, number: int) -> tuple[np.ndarray, list[int], list[dict]]:
        """Render, or only develop again, a batch under the present priors."""
        settings = self._settings
        tracing = self._tracing(part)
        seeds = [derive_seed(settings.seed, part, number, take) for take in range(2)]
        if part == "sensor":
            folder = self._features(part, tracing, self._sensor_frames(), seeds)
            self.result.pictures.setdefault("before", folder)
            self.result.pictures["after"] = folder
            return stored_features(folder)
        fresh = tracing.model_copy(update={"seed": derive_seed(settings.seed, "tune")})
        frames = self._frames(number * settings.frames, settings.frames)
        return stored_features(self._features(part, fresh, frames, seeds[:1]))

    def _features(
        self, part: Part, tracing: TraceSettings, frames: range, seeds: list[int]
    ) -> Path:
        runner = self._runner
        source = self.result.source
        weights = self._settings.weights
        shards = trace_steps(runner, "tuning", source, tracing, frames)
        step = rendered_features(
            runner, part, source, shards, tracing.samples, seeds, self._size, weights
        )
        if not runner.is_done(step):
            runner.complete(shards)
            runner.complete([step])
        return runner.folder(step)

    def _tracing(self, part: str) -> TraceSettings:
        """The sensor needs renders as they will be made; for scenes, quick ones will do."""
        if part == "sensor":
            own = self._settings.model_dump(include={*ENGINE_KEYS, "seed"})
            return TraceSettings.parse({**own, "size": self._size}, "tune")
        scale = min(1, SCENE_SIDE / max(self._size))
        size = tuple(max(8, round(side * scale)) for side in self._size)
        return TraceSettings(spp=SCENE_SPP, size=size, seed=self._settings.seed)

    def _sensor_frames(self) -> range:
        return self._frames(0, round(SENSOR_FRAMES * self._settings.frames))

    def _frames(self, first: int, count: int) -> range:
        """Frames of one clip share their draws, so each is taken from another clip."""
        length = self._start.clip_length
        stride = length + 1 if length > 1 else 1
        return range(first * stride, (first + count) * stride, stride)
