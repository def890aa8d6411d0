"""The real side of a study: the user's photos, or a simulated stand-in for them."""

from dataclasses import dataclass, field, replace

from simgap.core.errors import SimgapError, some
from simgap.core.seeds import derive_seed
from simgap.data.clips import split_by_clip
from simgap.data.leaks import find_leaks
from simgap.data.loading import open_dataset
from simgap.data.mapping import ClassMap
from simgap.data.masks import read_truth
from simgap.render.settings import TraceSettings
from simgap.render.source import load_source
from simgap.render.writer import split_ranges
from simgap.study.plan import Data, content_key, render_steps
from simgap.study.scoring import LEAK_SEARCH_BYTES
from simgap.study.spec import Study
from simgap.study.steps import Runner, Step

STAND_IN_SPP = 8


@dataclass(frozen=True)
class RealSide:
    test: Data
    train: Data | None = None
    shards: list[Step] = field(default_factory=list)
    developing: list[Step] = field(default_factory=list)


def real_side(study: Study, mapping: ClassMap, runner: Runner) -> RealSide:
    return _photos(study, study.real, mapping) if study.real else _stand_in(study, mapping, runner)


def _stand_in(study: Study, mapping: ClassMap, runner: Runner) -> RealSide:
    # A seed of its own keeps its scenes apart from every training scene.
    settings = TraceSettings(
        spp=STAND_IN_SPP, size=study.size, seed=derive_seed(study.seed, "stand-in")
    )
    splits = split_ranges(0, 0, study.frames.test)
    shards, developing = render_steps(
        runner, "stand-in", load_source(study.stand_in), settings, splits
    )
    test = Data("the stand-in", developing.key, runner.folder(developing), "test", mapping)
    return RealSide(test, None, shards, [developing])


def _photos(study: Study, real: str, mapping: ClassMap) -> RealSide:
    whole, asked = open_dataset(real, "segment", study.names, study.clips)
    if not asked and not {"test", "val"} & set(whole.splits("segment")):
        whole = split_by_clip(whole.labelled("segment"), study.seed)
    scored = asked or whole.default_split("segment", "test", "val")
    test = whole.pick(scored).labelled("segment").photographed()
    if not study.classes and (unknown := mapping.apply(test).left_out):
        raise SimgapError(
            f"{whole.path}: has {some(unknown)}, which the world has not; set 'classes'"
        )
    trains = (
        study.train_on_real
        and not whole.simulated
        and test.split not in ("all", "train")
        and "train" in whole.splits("segment")
    )
    train = whole.pick("train").labelled("segment").photographed() if trains else None
    used = replace(whole, samples=test.samples + (train.samples if train else ()))
    used = used.noting(*find_leaks(used, test.split, LEAK_SEARCH_BYTES))
    for sample in (
        used.samples[0],
        used.samples[-1],
    ):  # a wrong class table should not wait for the renders
        read_truth(sample)
    return RealSide(
        Data("the real test set", content_key(test), used, test.split, mapping),
        Data("the real training set", content_key(train), used, "train", mapping)
        if train
        else None,
    )
