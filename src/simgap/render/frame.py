"""A traced scene before the sensor, and how it is kept between the two stages."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Labels:
    semantic: np.ndarray  # (H, W) uint8 class indices
    instances: np.ndarray  # (H, W) uint16; 0 is none
    objects: list[dict[str, Any]]  # as `labels` makes them
    depth: np.ndarray | None = None  # (H, W) metres along the optical axis; infinite for the sky
    normals: np.ndarray | None = None  # (H, W, 3) in world axes; zero for the sky


@dataclass(frozen=True)
class Frame:
    radiance: np.ndarray  # (H, W, 3) linear
    labels: Labels
    camera: dict[str, Any]
    parameters: dict[str, Any]

    def stored_radiance(self) -> np.ndarray:
        """Radiance as the sensor gets it, whether or not it went through a file."""
        return np.minimum(self.radiance, np.finfo(np.float16).max).astype(np.float16)

    def save(self, path: Path) -> None:
        notes = json.dumps([self.labels.objects, self.camera, self.parameters])
        masks: dict[str, Any] = {
            "semantic": self.labels.semantic,
            "instances": self.labels.instances,
        }
        np.savez(path, radiance=self.stored_radiance(), notes=notes.encode(), **masks)

    @staticmethod
    def load(path: Path) -> Frame:
        with np.load(path, allow_pickle=False) as stored:
            objects, camera, parameters = json.loads(stored["notes"].item())
            labels = Labels(stored["semantic"], stored["instances"], objects)
            return Frame(stored["radiance"], labels, camera, parameters)
