"""The tabletop world: the user's parts indoors, at their true relative sizes, among clutter."""

import math
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from simgap.core.errors import SimgapError, unknown_name
from simgap.core.labels import Classes
from simgap.core.priors import Draws
from simgap.core.seeds import derive_seed, generator
from simgap.worlds.assets import require_parts
from simgap.worlds.assets.mesh_files import CadModel
from simgap.worlds.scene import Instance, Scene
from simgap.worlds.tabletop.finishes import Finish, drawn_material, parse_finish, varied
from simgap.worlds.tabletop.lamps import room_light
from simgap.worlds.tabletop.priors import TabletopPriors

EVERY_PART = "all"  # a key of `finishes`
LIKE_SIZE = (
    0.25,
    2.5,
)  # of the parts that share a frame, relative to the one that it is set up for
MIN_VISIBLE = 0.1  # as in the BOP benchmark, a part of which less shows gets no box


@dataclass(frozen=True)
class TabletopWorld:
    priors: TabletopPriors

    @classmethod
    def from_settings(cls, values: dict[str, Any], source: object) -> TabletopWorld:
        world = cls(TabletopPriors.parse(values, source))
        require_parts(world.things, source)
        known = [EVERY_PART, *world.things]
        for name in world.priors.finishes:
            if name.casefold() not in map(str.casefold, known):
                raise SimgapError(f"{source}: finishes: {unknown_name('part', name, known)}")
        return world

    @property
    def things(self) -> Classes:
        return tuple(self.priors.models())

    @property
    def classes(self) -> Classes:
        return ("background", *self.things)

    @cached_property
    def _finishes(self) -> list[Finish | None]:
        """By class, where the user gave one."""
        given = {name.casefold(): parse_finish(text) for name, text in self.priors.finishes.items()}
        return [given.get(name.casefold(), given.get(EVERY_PART)) for name in self.things]

    def sample(self, seed: int, frame: int, size: tuple[int, int]) -> Scene:
        from simgap.worlds.tabletop.layout import lay_out  # SciPy is slow to load

        priors = self.priors
        draws = Draws(seed, frame)
        rng = Random(derive_seed(seed, frame, "tabletop"))
        count = round(draws.one("parts.count", priors.parts.count))
        lead = frame % len(self.things)  # each class in turn sets the camera's range
        parts = self._parts(lead, max(count, 1), rng)
        camera, instances = lay_out(parts, count, priors, draws, size, rng)
        lamps = room_light(draws.section("light", priors.light), generator(seed, frame, "room"))
        light = priors.with_panorama(lamps, draws)
        return Scene(tuple(instances), camera, light, 0, draws.recorded, min_visible=MIN_VISIBLE)

    def _parts(self, lead: int, count: int, rng: Random) -> list[Instance]:
        """The first is of the class `lead`. The others are of a size to share a frame with it,
        or of any size where the camera's range is fixed."""
        models = list(self.priors.models().values())
        first = rng.choice(models[lead])
        low, high = (share * _diagonal(first) for share in LIKE_SIZE)
        is_fixed = min(self.priors.camera.range.extremes()) > 0
        fitting = [
            (label, [model for model in own if is_fixed or low <= _diagonal(model) <= high])
            for label, own in enumerate(models)
        ]
        others = rng.choices([(label, own) for label, own in fitting if own], k=count - 1)
        chosen = [(lead, first), *((label, rng.choice(own)) for label, own in others)]
        return [self._finished(label, model, rng) for label, model in chosen]

    def _finished(self, label: int, model: CadModel, rng: Random) -> Instance:
        finish = self._finishes[label]
        bare = drawn_material(rng, finish or Finish())
        materials = [varied(own, rng) if own and not finish else bare for own in model.materials]
        return Instance(model.mesh, np.eye(4), tuple(materials), label + 1, thing=True)


def _diagonal(model: CadModel) -> float:
    return math.hypot(*model.size)
