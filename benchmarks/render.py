"""`simgap render` beside Blender Cycles: frames a second at equal error.

Both sides render the same scenes, materials and bounces, with labels and files, as whole
processes that take turns; first neither is denoised, then both. Error is RMSE in 8-bit sRGB levels
against the same renderer's converged picture. Cycles gets the most efficient of several settings,
and simgap then takes the fewest samples that give no more error than Cycles has.
"""

import argparse
import bisect
import json
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
import trimesh
from harness import HERE, SIMGAP, add_device_option, finish, peer_python, say, timed, use_device
from scene_export import export

import simgap
from simgap.core.files import write_yaml
from simgap.core.images import read_image
from simgap.render.backend import start
from simgap.render.settings import TraceSettings
from simgap.render.source import load_source
from simgap.render.writer import write_frame

# Cycles has no cheap haze and no sensor, so simgap renders without them.
_NO_EFFECT = (
    *("metering", "exposure", "white_balance", "warmth", "tint", "blur", "motion_blur"),
    *("chromatic_aberration", "vignetting", "shot_noise", "read_noise", "contrast", "sharpening"),
)
SENSOR = {**dict.fromkeys(_NO_EFFECT, 0), "saturation": 1, "jpeg_quality": 100}
_PLAIN = {
    "sky_sampling": "NONE",
    "use_light_tree": False,
    "use_adaptive_sampling": False,
    "sampling_pattern": "TABULATED_SOBOL",
    "min_light_bounces": 0,
}
CYCLES_SETTINGS = {
    "plain": _PLAIN,
    "sky sampling": {**_PLAIN, "sky_sampling": "AUTOMATIC"},
    "late roulette": {**_PLAIN, "min_light_bounces": 1},
    "adaptive": {
        **_PLAIN,
        "use_adaptive_sampling": True,
        "adaptive_threshold": 0.05,
        "adaptive_min_samples": 4,
    },
}
DENOISED = {"use_denoising": True, "denoising_quality": "BALANCED", "denoising_prefilter": "FAST"}
SAMPLE_COUNTS = (2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64)
REFERENCE_SEEDS = (1, 2)  # of their noise, which no scored picture shares


def street(folder):
    return {"light": {"visibility": 1e9}, "sensor": SENSOR}


def tabletop(folder):
    parts = {
        "ring": trimesh.creation.torus(0.03, 0.01),
        "sleeve": trimesh.creation.annulus(0.012, 0.02, 0.06),
        "pin": trimesh.creation.capsule(0.07, 0.01),
    }
    (folder / "parts").mkdir()
    for name, mesh in parts.items():
        mesh.export(folder / "parts" / f"{name}.stl")
    assets = {"meshes": str(folder / "parts"), "units": "m"}
    return {"world": "tabletop", "assets": assets, "sensor": SENSOR}


WORLDS = {"street": street, "tabletop": tabletop}


class Bench:
    def __init__(self, folder, world, options):
        self.folder = folder
        self.options = options
        self.blender = peer_python("blender", "bpy", base=options.blender_python)
        self.world = folder / "world.yaml"
        write_yaml(self.world, world)
        self.source = load_source(self.world)
        tracing = TraceSettings()
        self.scenes = [
            self.source.world.sample(options.seed, i, tracing.size) for i in range(options.frames)
        ]
        export(self.scenes, tracing.bounces, folder / "scenes")

    def fresh(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return self.folder / name

    def cycles(self, name, frames, settings):
        """Each run has its own process: Cycles would keep some settings of the one before."""
        settings = {**settings, "device": "GPU" if self.options.device == "cuda" else "CPU"}
        job = json.dumps({"out": str(self.fresh(name)), "frames": frames, "settings": settings})
        return timed(self.blender, HERE / "peers" / "run_cycles.py", self.folder / "scenes", job)

    def simgap(self, name, spp, denoise):
        flags = ["-n", self.options.frames, "--spp", spp, "--seed", self.options.seed]
        if denoise:
            flags.append("--denoise")
        return timed(*SIMGAP, "render", self.world, *flags, "--out", self.fresh(name))

    def make_references(self):
        start()
        from simgap.render.tracer import Tracer

        tracer = Tracer()
        frames = self.options.scored_frames
        spp = self.options.reference_spp
        for seed in REFERENCE_SEEDS:
            self.cycles(f"cycles{seed}", frames, {**_PLAIN, "samples": spp, "seed": seed})
            for index, scene in enumerate(self.scenes[:frames]):
                frame = tracer.trace(scene, TraceSettings(spp=spp), seed)
                write_frame(self.folder / f"simgap{seed}", index, frame, self.source, 0)

    def pictures(self, name):
        folder = self.folder / name
        files = sorted(folder.glob("*.png")) or sorted(folder.glob("images/*.png"))
        return np.array([read_image(f) for f in files[: self.options.scored_frames]], float)

    def error(self, name, renderer):
        return self.apart([(name, f"{renderer}{seed}") for seed in REFERENCE_SEEDS])

    def apart(self, pairs):
        """The RMSE that two pairs of pictures have in common. Noise that is independent between
        the pairs, as that of the references is, drops out of their product."""
        first, second = (self.pictures(one) - self.pictures(other) for one, other in pairs)
        return float(np.sqrt(max(np.mean(first * second), 0)))

    def best_cycles_settings(self):
        """Error squared falls as 1 / time, so their product is the cost of a given error. A
        setting that changes no pixel is left out, as it could win by chance alone."""
        costs = {}
        for name, settings in CYCLES_SETTINGS.items():
            samples = {"samples": self.options.spp}
            seconds = self.cycles(name, self.options.scored_frames, settings | samples).seconds
            has_effect = name == "plain" or (self.pictures(name) != self.pictures("plain")).any()
            costs[name] = seconds * self.error(name, "cycles") ** 2 if has_effect else None
        return min((name for name in costs if costs[name] is not None), key=costs.get), costs

    def fewest_samples(self, error, denoise):
        """Among counts that rise by about a fifth, bisecting as if error only fell with them."""

        def is_enough(spp):
            tracing = {"spp": spp, "seed": self.options.seed, "denoise": denoise}
            simgap.render(self.world, self.options.scored_frames, self.fresh("trial"), **tracing)
            return self.error("trial", "simgap") <= error

        return SAMPLE_COUNTS[bisect.bisect_left(SAMPLE_COUNTS[:-1], True, key=is_enough)]

    def case(self, settings, denoise):
        frames = self.options.frames
        settings = {**settings, "samples": self.options.spp, **(DENOISED if denoise else {})}
        peer = []
        own = []
        spp = None
        for _ in range(self.options.repeats):
            peer.append(self.cycles("peer", frames, settings).seconds / frames)
            spp = spp or self.fewest_samples(self.error("peer", "cycles"), denoise)
            own.append(self.simgap("own", spp, denoise).seconds / frames)
        ratios = np.divide(peer, own)
        return {
            "ratio": float(np.median(ratios)),
            "ratio_range": [ratios.min(), ratios.max()],
            "cycles": _side(self.options.spp, peer, self.error("peer", "cycles")),
            "simgap": _side(spp, own, self.error("own", "simgap")),
        }


def _side(spp, seconds, error):
    return {"spp": spp, "seconds_a_frame": statistics.median(seconds), "error": error}


def measure(folder, name, options):
    folder.mkdir(parents=True)
    bench = Bench(folder, WORLDS[name](folder), options)
    say(f"{name}: the references, and a trial of each of Cycles' settings")
    bench.make_references()
    best, costs = bench.best_cycles_settings()
    say(f"{name}: timing")
    return {
        "raw": bench.case(CYCLES_SETTINGS[best], denoise=False),
        "denoised": bench.case(CYCLES_SETTINGS[best], denoise=True),
        "cycles_settings": best,
        "cycles_costs": costs,
        "rmse_between_renderers": bench.apart(
            [(f"simgap{n}", f"cycles{n}") for n in REFERENCE_SEEDS]
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("--scored-frames", type=int, default=4, help="those that get references")
    parser.add_argument("--repeats", type=int, default=3, help="of each timing")
    parser.add_argument("--spp", type=int, default=16, help="Cycles' samples")
    parser.add_argument("--reference-spp", type=int, default=96, help="of each of two")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="a new folder for the pictures")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--blender-python", default="python3.13", help="bpy takes no other")
    add_device_option(parser)
    options = parser.parse_args()
    use_device(options.device)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        result = {name: measure(folder / name, name, options) for name in options.worlds}
    finish(result | {"frames": options.frames}, options.json)


if __name__ == "__main__":
    main()
