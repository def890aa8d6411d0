"""What a frame or a training image costs here.

Timing all the parts of a paper-scale study takes minutes. So `timings.json` has them from one
machine, and a probe of a fraction of a second says how much faster this one is. Any other part, and
everything on a GPU, is timed itself. `tools/timings.py` writes the file.
"""

import os
import platform
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from simgap.core.files import read_json, write_json
from simgap.pipeline.steps import Runner, Stage
from simgap.render.backend import render_device
from simgap.render.pipeline import trace_frames
from simgap.render.settings import TraceSettings
from simgap.render.source import Source
from simgap.study.steps.backbone import model_device
from simgap.train.settings import TrainSettings

REFERENCE = Path(__file__).with_name("timings.json")
OF_MODELS = Stage("timing", 1, model_device)
OF_TRACING = Stage("timing", 1, render_device)
WARM_FRAMES = 2
TIMED_FRAMES = 3
_COSTLY = ("model", "crop", "image_size", "width", "regions", "max_patches", "random_crop")
Cost = dict[str, float]  # seconds, but for keys that end in "bytes"


class Timings:
    def __init__(self, runner: Runner, measure: bool) -> None:
        """With `measure`, nothing is scaled from the reference."""
        self._runner = runner
        self._reference: dict[str, Cost] = {} if measure else read_json(REFERENCE)
        self.scaled = False  # whether anything was

    def model(self, settings: TrainSettings, size: tuple[int, ...]) -> Cost:
        name = _name(*(getattr(settings, key) for key in _COSTLY), *size)
        return self._cost(OF_MODELS, name, "network", None, partial(_time_model, settings, size))

    def tracing(self, source: Source, settings: TraceSettings) -> float:
        own = settings.model_dump(exclude={"seed", "size", "spp"}).values()
        name = _name(source.settings["world"], *own, settings.samples, *settings.size)
        measure = partial(_time_tracing, source, settings)
        return self._cost(OF_TRACING, name, "arithmetic", source.settings, measure)["frame"]

    def _cost(
        self, stage: Stage, name: str, probe: str, detail: Any, measure: Callable[[], Cost]
    ) -> Cost:
        if name not in self._reference or "cuda" in str(self._runner.device(stage)):
            return self._measured(stage, name, detail, measure)
        self.scaled = True
        slowness = self.probe()[probe] / self._reference["probe"][probe]
        return {
            key: value if key.endswith("bytes") else value * slowness
            for key, value in self._reference[name].items()
        }

    def probe(self) -> Cost:
        return self._measured(OF_MODELS, "probe", None, _probe)

    def _measured(self, stage: Stage, name: str, detail: Any, measure: Callable[[], Cost]) -> Cost:
        """A measurement is a step, so it is made once for each machine, and on a worker."""
        identity = (name, detail, platform.node(), os.cpu_count())
        label = f"timing {name.split()[0]}"
        step = self._runner.step(stage, label, identity, partial(_store, name, measure))
        self._runner.complete([step])
        return read_json(self._runner.folder(step) / "measured.json")[name]


def _name(*parts: object) -> str:
    return " ".join(map(str, parts))


def _store(name: str, measure: Callable[[], Cost], folder: Path) -> None:
    write_json(folder / "measured.json", {name: measure()})


def _probe() -> Cost:
    from simgap.models.probe import probe_seconds

    return probe_seconds()


def _time_model(settings: TrainSettings, size: tuple[int, ...]) -> Cost:
    from simgap.train.timing import measure_model

    return measure_model(settings, size)


def _time_tracing(source: Source, settings: TraceSettings) -> Cost:
    frames = trace_frames(source.world, settings, range(WARM_FRAMES + TIMED_FRAMES))
    ends = [time.perf_counter() for _ in frames]
    return {"frame": (ends[-1] - ends[WARM_FRAMES - 1]) / TIMED_FRAMES}
