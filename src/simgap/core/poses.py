"""Where an object stands before the camera."""

import msgspec

Vector = tuple[float, float, float]
ABSENT, HIDDEN, VISIBLE = range(3)  # a keypoint's state, as in COCO


class Pose(msgspec.Struct, gc=False, omit_defaults=True):
    """A point `p` of the object's file lies at `rotation @ (stretch * p) + translation` in
    OpenCV's camera axes, in that file's units."""

    rotation: tuple[Vector, Vector, Vector]
    translation: Vector
    unit: float  # metres
    model: str | None = None  # the file, within the folder of meshes; None for a built-in shape
    stretch: Vector | None = None  # where a world resized it
