"""`simgap render` beside Blender Cycles: frames a second at equal error.

Both sides render the same scenes, materials and bounces, with labels and files, as whole
processes; first neither is denoised, then both. Error is RMSE in 8-bit sRGB levels against the same
renderer's converged picture. Cycles gets the most efficient of several settings, and simgap then
takes the fewest samples that give no more error than Cycles has.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from harness import HERE, SIMGAP, add_device_option, finish, peer_python, say, timed, use_device
from scene_export import export

import simgap
from simgap.core.files import write_yaml
from simgap.core.images import read_image
from simgap.render.settings import TraceSettings
from simgap.render.source import load_source

# Cycles has no cheap haze and no sensor, so simgap renders without them.
_NO_EFFECT = (
    *("metering", "exposure", "white_balance", "warmth", "tint", "blur", "motion_blur"),
    *("chromatic_aberration", "vignetting", "shot_noise", "read_noise", "contrast", "sharpening"),
)
WORLD = {
    "light": {"visibility": 1e9},
    "sensor": {**dict.fromkeys(_NO_EFFECT, 0), "saturation": 1, "jpeg_quality": 100},
}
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


class Bench:
    def __init__(self, folder, options):
        self.folder = folder
        self.options = options
        self.blender = peer_python("blender", "bpy", base=options.blender_python)
        write_yaml(folder / "world.yaml", WORLD)
        world = load_source(WORLD).world
        tracing = TraceSettings()
        scenes = [world.sample(options.seed, i, tracing.size) for i in range(options.frames)]
        export(scenes, tracing.bounces, folder / "scenes")

    def cycles(self, name, frames, settings):
        """Each run has its own process: Cycles would keep some settings of the one before."""
        settings = {**settings, "device": "GPU" if self.options.device == "cuda" else "CPU"}
        job = json.dumps({"out": str(self.folder / name), "frames": frames, "settings": settings})
        return timed(self.blender, HERE / "peers" / "run_cycles.py", self.folder / "scenes", job)

    def pictures(self, name):
        files = sorted((self.folder / name).glob("*.png"))[: self.options.scored_frames]
        return np.array([read_image(file) for file in files], float)

    def error(self, name, reference):
        return float(np.sqrt(np.mean((self.pictures(name) - self.pictures(reference)) ** 2)))

    def simgap_error(self, spp, denoise=False):
        """It also renders the reference, with `spp` at its own sample count."""
        out = self.folder / f"simgap{spp}{'denoised' * denoise}"
        if not out.exists():
            frames = self.options.scored_frames
            seed = self.options.seed
            simgap.render(WORLD, frames, out, spp=spp, seed=seed, denoise=denoise)
        return self.error(f"{out.name}/images", f"simgap{self.options.reference_spp}/images")

    def best_cycles_settings(self, spp):
        frames = self.options.scored_frames
        say("Cycles: the reference, and a trial of each setting")
        self.cycles(
            "reference", frames, {**_PLAIN, "samples": self.options.reference_spp, "seed": 1}
        )
        # Error squared falls as 1 / time, so their product is the cost of a given error.
        costs = {
            name: self.cycles(name, frames, {**settings, "samples": spp}).seconds
            * self.error(name, "reference") ** 2
            for name, settings in CYCLES_SETTINGS.items()
        }
        return min(costs, key=costs.get), costs

    def fewest_samples(self, error, denoise):
        """Among counts that rise by about a fifth, bisecting as if error only fell with them."""
        low = 0
        high = len(SAMPLE_COUNTS) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (low, middle)
                if self.simgap_error(SAMPLE_COUNTS[middle], denoise) <= error
                else (middle + 1, high)
            )
        return SAMPLE_COUNTS[low]

    def case(self, spp, settings, denoise):
        name = f"{spp}{'denoised' * denoise}"
        frames = self.options.frames
        say(f"Cycles at {name}, and simgap at the same error")
        peer = self.cycles(
            f"cycles{name}", frames, {**settings, "samples": spp, **(DENOISED if denoise else {})}
        )
        error = self.error(f"cycles{name}", "reference")
        own_spp = self.fewest_samples(error, denoise)
        arguments = [
            "-n",
            frames,
            "--spp",
            own_spp,
            "--seed",
            self.options.seed,
            *["--denoise"] * denoise,
        ]
        own = timed(
            *SIMGAP,
            "render",
            self.folder / "world.yaml",
            *arguments,
            "--out",
            self.folder / f"timed{name}",
        )
        own_error = self.error(f"timed{name}/images", f"simgap{self.options.reference_spp}/images")
        return {
            "cycles": {"spp": spp, "seconds_a_frame": peer.seconds / frames, "error": error},
            "simgap": {"spp": own_spp, "seconds_a_frame": own.seconds / frames, "error": own_error},
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("--scored-frames", type=int, default=4, help="those that get a reference")
    parser.add_argument("--spp", type=int, default=16, help="Cycles' samples")
    parser.add_argument("--reference-spp", type=int, default=256)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="a new folder for the pictures")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--blender-python", default="python3.13", help="bpy takes no other")
    add_device_option(parser)
    options = parser.parse_args()
    use_device(options.device)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        bench = Bench(folder.resolve(), options)
        best, costs = bench.best_cycles_settings(options.spp)
        say("simgap: the reference")
        bench.simgap_error(options.reference_spp)
        cases = {
            name: bench.case(options.spp, CYCLES_SETTINGS[best], name == "denoised")
            for name in ("raw", "denoised")
        }
        apart = bench.error(f"simgap{options.reference_spp}/images", "reference")
    ratios = {
        n: c["cycles"]["seconds_a_frame"] / c["simgap"]["seconds_a_frame"] for n, c in cases.items()
    }
    result = {"ratios": ratios, "cases": cases, "cycles_settings": best, "cycles_costs": costs}
    finish({**result, "rmse_between_references": apart, "frames": options.frames}, options.json)


if __name__ == "__main__":
    main()
