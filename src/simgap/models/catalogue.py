"""Heads, backbones and models by name. Looking one up does not load torch."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from simgap.core.errors import SimgapError, unknown_name


class VitSpec(NamedTuple):
    """A vision transformer as a source of patch features."""

    architecture: str  # timm's name
    weights: str  # on the hub
    layers: tuple[int, ...]  # the blocks whose outputs are the features
    patch: int  # the side of a patch, in pixels
    width: int  # the channels of one block

    @property
    def channels(self) -> int:
        return self.width * len(self.layers)


DINOV2_S = VitSpec(
    "vit_small_patch14_dinov2", "timm/vit_small_patch14_dinov2.lvd142m", (5, 8, 11), 14, 384
)
DINOV2_B = VitSpec(
    "vit_base_patch14_dinov2", "timm/vit_base_patch14_dinov2.lvd142m", (5, 8, 11), 14, 768
)
VITS = {"dinov2-s": DINOV2_S, "dinov2-b": DINOV2_B}
CNN_STRIDE = 32  # of a CNN's coarsest map
SMALL_CNN = "mobilenetv3_large_100"


class HeadSpec(NamedTuple):
    task: str
    builder: str  # `module:function` in `models/heads`
    backbones: tuple[str, ...] = ("timm",)  # any of "timm"'s, a row of `VITS` ("vit"), or "own"
    frozen: bool = False  # the backbone does not train, so its features are cached
    on_crops: bool = False  # it trains on crops round objects, at a range of zooms
    epochs: int = 16
    defaults: Mapping[str, Any] = {}  # training settings
    extends: str | None = None  # the head of another task that it adds to


_MASKS = HeadSpec(
    "detect",
    "masks:build",
    ("vit", "timm"),
    on_crops=True,
    epochs=40,
    defaults={"learning_rate": 2e-3, "batch": 12, "random_crop": 168, "max_gradient": 1.0},
)
HEADS = {
    "decoder": HeadSpec(
        "segment",
        "segmenter:build",
        ("vit",),
        frozen=True,
        defaults={"learning_rate": 2e-3, "max_patches": 900, "views": 1},
    ),
    "centres": HeadSpec(
        "detect",
        "centres:build",
        ("vit",),
        frozen=True,
        epochs=40,
        defaults={"learning_rate": 2e-3, "max_patches": 1300, "views": 3},
    ),
    "masks": _MASKS,
    "instances": _MASKS._replace(task="instances", extends="masks"),
    "maskrcnn": HeadSpec("instances", "detectors:build", extends="fasterrcnn"),
    **dict.fromkeys(
        ("fasterrcnn", "retinanet", "fcos", "ssd"), HeadSpec("detect", "detectors:build")
    ),
    "deeplab": HeadSpec("segment", "deeplab:build", defaults={"width": 1024}),
    "light": HeadSpec(
        "segment",
        "light:build",
        epochs=30,
        defaults={"optimiser": "muon", "learning_rate": 6e-3, "random_crop": 224},
    ),
    "own-segmenter": HeadSpec("segment", "own:build_segmenter", ("own",)),
    "own-detector": HeadSpec("detect", "own:build_detector", ("own",)),
    "own-instances": HeadSpec("instances", "own:build_detector", ("own",)),
}


class ModelSpec(NamedTuple):
    head: str
    backbone: str
    family: str  # of backbones
    weights: str | None  # the backbone's on the hub; None is timm's default for it

    @property
    def task(self) -> str:
        return HEADS[self.head].task

    @property
    def frozen(self) -> bool:
        return HEADS[self.head].frozen

    @property
    def on_crops(self) -> bool:
        return HEADS[self.head].on_crops

    @property
    def is_own(self) -> bool:
        """Whether it is a user's own `nn.Module`."""
        return "own" in HEADS[self.head].backbones

    @property
    def is_on_dinov2(self) -> bool:
        return self.backbone in VITS

    @property
    def vit(self) -> VitSpec:
        return VITS[self.backbone]


def _on_vit(head: str, backbone: str) -> ModelSpec:
    return ModelSpec(head, backbone, "vit", VITS[backbone].weights)


def _paper(head: str, backbone: str, family: str, weights: str) -> tuple[str, ModelSpec]:
    return f"{head}-{backbone}", ModelSpec(head, backbone, family, f"timm/{weights}")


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
    "dinov2-s": _on_vit("decoder", "dinov2-s"),
    "centres-dinov2-s": _on_vit("centres", "dinov2-s"),
    "masks-dinov2-s": _on_vit("masks", "dinov2-s"),
    "masks-dinov2-b": _on_vit("masks", "dinov2-b"),
    "instances-dinov2-s": _on_vit("instances", "dinov2-s"),
    "instances-dinov2-b": _on_vit("instances", "dinov2-b"),
    **{
        f"{head}-{SMALL_CNN}": ModelSpec(head, SMALL_CNN, "mobilenet", f"timm/{SMALL_CNN}.ra_in1k")
        for head in ("light", "masks", "instances")
    },
    "deeplab-vgg16": ModelSpec("deeplab", "vgg16", "vgg", "timm/vgg16.tv_in1k"),
    **PAPER,
}


def model_spec(name: str) -> ModelSpec:
    """A listed model, or `HEAD-BACKBONE` for any backbone that the head takes."""
    if name in MODELS:
        return MODELS[name]
    if name in _heads_on("own"):
        return ModelSpec(name, "own", "own", None)
    head, _, backbone = name.partition("-")
    if head in _heads_on("vit") and backbone in VITS:
        return _on_vit(head, backbone)
    family = re.match(r"[a-z]+", backbone)
    if head not in _heads_on("timm") or not family or not re.fullmatch(r"\w+(\.[\w-]+)?", backbone):
        fault = unknown_name("model", name, MODELS)
        heads = ", ".join(_heads_on("timm"))
        raise SimgapError(f"{fault} (or write HEAD-BACKBONE, with a head of {heads})")
    weights = f"timm/{backbone}" if "." in backbone else None
    return ModelSpec(head, backbone, family[0].removesuffix("v"), weights)


def counterpart(name: str, task: str) -> str | None:
    """The model itself if it is for `task`, or else one on its backbone whose head extends its."""
    spec = model_spec(name)
    heads = (head for head, row in HEADS.items() if (row.task, row.extends) == (task, spec.head))
    return name if spec.task == task else next((f"{head}-{spec.backbone}" for head in heads), None)


def _heads_on(backbones: str) -> list[str]:
    return [name for name, head in HEADS.items() if backbones in head.backbones]
