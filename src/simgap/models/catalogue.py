"""Models by name. Looking one up does not load torch."""

import re
from typing import NamedTuple

from simgap.core.errors import SimgapError, unknown_name
from simgap.core.labels import Task

HEADS = ("fasterrcnn", "retinanet", "fcos", "ssd")
_TASKS: dict[str, Task] = {**dict.fromkeys(HEADS, "detect"), "deeplab": "segment"}
DEFAULTS: dict[Task, str] = {"segment": "dinov2-s", "detect": "centres-dinov2-s"}
DINOV2 = "timm/vit_small_patch14_dinov2.lvd142m"
PATCH = 14  # the side of its patches, in pixels


class ModelSpec(NamedTuple):
    task: Task
    head: str
    backbone: str
    family: str  # of backbones
    weights: str | None  # the backbone's on the hub; None is timm's default for it
    frozen: bool = False  # the backbone does not train, so its features are cached


def _paper(head: str, backbone: str, family: str, weights: str) -> tuple[str, ModelSpec]:
    return f"{head}-{backbone}", ModelSpec("detect", head, backbone, family, f"timm/{weights}")


# The twelve of Rüter et al., Table 1.
PAPER = dict(
    [
        *(_paper("fasterrcnn", f"vgg{n}", "vgg", f"vgg{n}.tv_in1k") for n in (13, 16, 19)),
        _paper("fasterrcnn", "mobilenetv3", "mobilenet", "mobilenetv3_large_100.ra_in1k"),
        *(
            _paper("fasterrcnn", f"resnet{n}", "resnet", f"resnet{n}.tv_in1k")
            for n in (34, 50, 101)
        ),
        _paper("fasterrcnn", "wideresnet50", "resnet", "wide_resnet50_2.tv_in1k"),
        _paper("fasterrcnn", "resnext50", "resnet", "resnext50_32x4d.tv_in1k"),
        *(
            _paper(head, "resnet50", "resnet", "resnet50.tv_in1k")
            for head in ("ssd", "retinanet", "fcos")
        ),
    ]
)
MODELS = {
    "dinov2-s": ModelSpec("segment", "decoder", "dinov2-s", "vit", DINOV2, frozen=True),
    "centres-dinov2-s": ModelSpec("detect", "centres", "dinov2-s", "vit", DINOV2, frozen=True),
    "deeplab-vgg16": ModelSpec("segment", "deeplab", "vgg16", "vgg", "timm/vgg16.tv_in1k"),
    **PAPER,
}


# What a user's own `nn.Module` is called in its settings and its folder.
OWN: dict[Task, str] = {"segment": "own-segmenter", "detect": "own-detector"}
_NAMED = MODELS | {name: ModelSpec(task, "own", "own", "own", None) for task, name in OWN.items()}


def model_spec(name: str) -> ModelSpec:
    """A listed model, or `HEAD-BACKBONE` for any backbone of timm's."""
    if name in _NAMED:
        return _NAMED[name]
    head, _, backbone = name.partition("-")
    family = re.match(r"[a-z]+", backbone)
    if head not in _TASKS or not family or not re.fullmatch(r"\w+(\.[\w-]+)?", backbone):
        fault = unknown_name("model", name, MODELS)
        raise SimgapError(f"{fault} (or write HEAD-BACKBONE, with a head of {', '.join(_TASKS)})")
    weights = f"timm/{backbone}" if "." in backbone else None
    return ModelSpec(_TASKS[head], head, backbone, family[0].removesuffix("v"), weights)
