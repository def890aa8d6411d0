"""The command `convert`."""

from pathlib import Path

from simgap.core.cache import file_digest
from simgap.core.errors import SimgapError, some, unknown_name
from simgap.core.files import PathLike, new_folder, read_yaml
from simgap.core.results import Written
from simgap.data.classes.mapping import ClassesLike, load_class_map
from simgap.data.classes.tables import TableLike
from simgap.data.dataset import Dataset
from simgap.data.formats.bop_export import object_ids
from simgap.data.formats.catalogue import FORMATS
from simgap.data.loading import DataLike, load_dataset
from simgap.data.masks.instances import unmasked


def convert(
    data: DataLike,
    to: str,
    out: PathLike,
    *,
    classes: ClassesLike = None,
    names: TableLike = None,
    clips: str = "auto",
    boxes: str = "visible",
    meshes: PathLike | None = None,
) -> Written:
    """Write a dataset in another format, with its photos and splits.

    Args:
        data: A dataset: `[FORMAT:]PATH[@SPLIT]`, or a `Dataset`.
        to: The format's name; `list("formats")` says which can be written.
        out: A new or empty folder to write.
        classes: A class set's name, or a mapping as a file or a dict; by default, classes match by
            name.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        clips: Which frames belong together: `auto`, `none`, `folder`, or a pattern on file names.
        boxes: `visible` or `amodal`, for a dataset that has both.
        meshes: For `bop`, the folder of meshes, if it has moved since they were rendered.
    """
    writers = {name: layout.write for name, layout in FORMATS.items() if layout.write}
    to = to.casefold()
    if to not in writers:
        raise SimgapError(f"--to: {unknown_name('format to write', to, writers)}")
    dataset = load_dataset(data, names, clips, boxes)
    mapping = load_class_map(classes)
    dataset = mapping.apply(dataset) if mapping else dataset
    if not dataset.box_classes and not dataset.mask_classes:
        raise SimgapError(f"{dataset.path}: has no labels to convert; give a labelled dataset")
    with new_folder(Path(out)) as folder:
        lost = _write_models(dataset, meshes, folder) if to == "bop" else []
        lost += writers[to](dataset, folder)
    notes = [*dataset.notes, *lost, *_losses(dataset, FORMATS[to].holds)]
    if dataset.left_out:
        notes.append(f"left out: {some(dataset.left_out, 20)}")
    kept = (
        dataset.mask_classes
        if to in ("cityscapes", "masks")
        else dataset.box_classes or dataset.mask_classes
    )
    return Written(out=str(out), images=len(dataset), classes=list(kept), notes=notes)


def _write_models(dataset: Dataset, meshes: PathLike | None, out: Path) -> list[str]:
    """A dataset names its meshes and does not hold them, so that sharing it gives no CAD away."""
    from simgap.render.source import load_source
    from simgap.worlds.assets.bop_models import write_bop_models

    ids = object_ids(dataset)
    manifest = read_yaml(dataset.path / "dataset.yaml")
    folder = Path(meshes or manifest["world"]["assets"]["meshes"])
    if not folder.exists():
        raise SimgapError(f"{folder}: the meshes of {dataset.path} are not there; pass --meshes")
    stated = {key: manifest["world"]["assets"].get(key) for key in ("units", "up")}
    world = {"world": manifest["world"]["world"], "assets": {**stated, "meshes": str(folder)}}
    priors = load_source(world).priors
    assert priors
    models = {m.mesh.file.name: m for own in priors.models().values() for m in own if m.mesh.file}
    for name in ids:
        if name not in models or file_digest(models[name].path) != manifest["meshes"][name]:
            raise SimgapError(
                f"{folder}: has no {name} as it was rendered; pass --meshes, or render again"
            )
    write_bop_models({number: models[name] for name, number in ids.items()}, out / "models")
    renamed = [f"{name} is obj_{n:06d}" for name, n in ids.items() if f"obj_{n:06d}" not in name]
    return [f"BOP numbers its objects: {some(renamed, 20)}"] if renamed else []


def _losses(dataset: Dataset, holds: tuple[str, ...]) -> list[str]:
    """Those that the formats have in common."""
    samples = dataset.samples
    boxed = [sample.boxes for sample in samples if sample.boxes]
    notes = []
    if absent := [s.name for s in samples if not (s.image and s.image.is_file())]:
        notes.append(
            f"{len(absent)} photos are absent, so only their labels were written: {some(absent)}"
        )
    if "clips" not in holds and 1 < len({sample.clip for sample in samples}) < len(samples):
        notes.append(
            "it holds no clips; unless file names show them, pass --clips when you read it"
        )
    if "amodal boxes" not in holds and any(boxes.full_xyxy is not None for boxes in boxed):
        notes.append("of its visible and amodal boxes, only those that --boxes names were written")
    has = {
        "masks": not all(unmasked(sample).all() for sample in samples),
        "keypoints": any(boxes.keypoints is not None for boxes in boxed),
        "poses": dataset.format == "bop" or any(boxes.poses is not None for boxes in boxed),
    }
    lost = [name for name, is_there in has.items() if is_there and name not in holds]
    lost += ["keypoints"] * dataset.has_keypoints
    return notes + [f"its objects' {name} were left out" for name in lost]
