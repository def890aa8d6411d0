"""A dataset: samples, and the names of the classes that their labels index."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from simgap.core.errors import SimgapError, some, unknown_name
from simgap.core.labels import Classes, LabelKind, Sample
from simgap.data.folders import split_named

_FOR_BOXES = ("coco", "voc", "cvat", "label-studio", "labelme")
BOX_KINDS = ("visible", "amodal")
UNKNOWN_SIZE = (1, 1)  # of a YOLO image whose photo is absent; its boxes stay normalised


@dataclass(frozen=True)
class Dataset:
    path: Path
    format: str
    samples: tuple[Sample, ...]
    mask_classes: Classes = ()
    box_classes: Classes = ()
    category_ids: dict[str, int] = field(default_factory=dict)  # the file's own, by class name
    split: str = "all"  # the one that these samples were picked as
    notes: tuple[str, ...] = ()  # what a reader of any result on it should know
    left_out: Classes = ()  # classes that a mapping dropped
    borrowed: bool = False  # predictions whose class numbers were taken to be the truth's
    keypoint_names: dict[str, Classes] = field(default_factory=dict)  # by class
    has_keypoints: bool = False  # its YOLO rows do, and so those predicted for it
    simulated: bool = False  # known to be rendered; it changes wording, never a computation

    def __len__(self) -> int:
        return len(self.samples)

    def __str__(self) -> str:
        return f"{self.path}@{self.split}"

    def classes(self, kind: LabelKind) -> Classes:
        return self.mask_classes if kind == "mask" else self.box_classes

    def with_notes(self, *notes: str) -> Dataset:
        return replace(self, notes=(*self.notes, *notes))

    def splits(self, kind: LabelKind | None = None) -> list[str]:
        """The splits that it has; with a `kind`, those that hold such labels."""
        found = (s.split for s in self.samples if not kind or getattr(s, kind) is not None)
        return [split for split in dict.fromkeys(found) if split]

    def pick(self, split: str) -> Dataset:
        if split == "all":
            return self
        split = split if split in self.splits() else split_named(split) or split
        if split not in self.splits():
            raise SimgapError(
                f"{self.path}: {unknown_name('split', split, [*self.splits(), 'all'])}"
            )
        return replace(
            self, split=split, samples=tuple(s for s in self.samples if s.split == split)
        )

    def default_split(self, kind: LabelKind | None, *preferred: str) -> str:
        return next((split for split in preferred if split in self.splits(kind)), "all")

    @property
    def main_labels(self) -> LabelKind:
        """The kind that it was made for. Some formats have masks beside their boxes."""
        is_for_masks = self.mask_classes and self.format not in _FOR_BOXES
        return "mask" if is_for_masks or not self.box_classes else "boxes"

    def with_only(self, kind: LabelKind) -> Dataset:
        """Without the other kind's classes, so that a mapping does not list them as lost."""
        return replace(self, box_classes=()) if kind == "mask" else replace(self, mask_classes=())

    def with_boxes(self, kind: str) -> Dataset:
        """With its "visible" boxes, or with its "amodal" ones cut to the frame."""
        if kind not in BOX_KINDS:
            raise unknown_name("kind of boxes", kind, BOX_KINDS)
        if kind == "visible" or not self.box_classes:
            return self
        if any(s.boxes and s.boxes.full_xyxy is None for s in self.samples):
            return self.with_notes(
                f"{self.path} has one kind of boxes only, and they were taken to be amodal"
            )
        return replace(self, samples=tuple(map(_amodal, self.samples)))

    def labelled(self, kind: LabelKind) -> Dataset:
        """These samples, less any split that has no labels at all; any other gap is an error."""
        with_labels = {s.split for s in self.samples if getattr(s, kind) is not None}
        if not with_labels:
            raise SimgapError(
                f"{self}: read as '{self.format}', it has no "
                f"{'masks' if kind == 'mask' else kind}; "
                "give a labelled dataset or split ('simgap list formats' shows the layouts)"
            )
        samples = tuple(s for s in self.samples if s.split in with_labels)
        if missing := [s.image or s.name for s in samples if getattr(s, kind) is None]:
            raise SimgapError(f"{some(missing, 1)}: no {kind} for it; add it or remove the image")
        return replace(self, samples=samples)

    def require_images(self) -> Dataset:
        if missing := [
            s.image or s.name for s in self.samples if not (s.image and s.image.is_file())
        ]:
            raise SimgapError(f"{some(missing, 1)}: no such image in {self.path}; put it there")
        return self


def _amodal(sample: Sample) -> Sample:
    if not sample.boxes or sample.boxes.full_xyxy is None:
        return sample
    if not sample.size:
        raise SimgapError(f"{sample.name}: amodal boxes are cut to its size; put its photo there")
    whole = replace(sample.boxes, xyxy=sample.boxes.full_xyxy)
    masks = {name: getattr(whole, name) for name in ("outlines", "full_outlines", "mask_files")}
    return replace(sample, boxes=replace(whole.clipped((0, 0, *sample.size)), **masks))
