"""The command `compare`."""

from pathlib import Path

from simgap.core.files import PathLike, new_folder, require_unused
from simgap.core.labels import LabelKind
from simgap.core.results import Comparison
from simgap.data.classes.mapping import CLASS_SETS, ClassesLike, ClassMap, by_name, load_class_map
from simgap.data.classes.tables import TableLike
from simgap.data.dataset import Dataset
from simgap.data.loading import DataLike, load_dataset
from simgap.diagnose.comparison import compare_sets
from simgap.measure.resampling import MAX_FRAMES
from simgap.report.pages import REPORT
from simgap.study.diagnosing import adviser_for
from simgap.study.output.comparison import save_comparison
from simgap.study.steps.backbone import backbone_file
from simgap.tasks import Task, default_task


def compare(
    sim: DataLike,
    real: DataLike,
    out: PathLike | None = None,
    *,
    classes: ClassesLike = None,
    names: TableLike = None,
    clips: str = "auto",
    weights: str | None = None,
) -> Comparison:
    """How two sets of images differ, and their labels if both have them.

    Args:
        sim: Simulated images, or a dataset.
        real: Real images or videos, or a dataset.
        out: A folder for the report; by default, none is written.
        classes: A class set's name, or a mapping as a file or a dict; by default, classes match by
            name.
        names: The class table for labels that have none: a file, a built-in table's name, or a
            list.
        clips: Which frames belong together: `auto`, `none`, `folder`, or a pattern on file names.
        weights: A folder that replaces DINOv2's weights, or `none` to leave content uncompared.
    """
    if out:
        require_unused(Path(out))
    sets = [load_dataset(data, names, clips).require_images() for data in (sim, real)]
    task = _shared_task(sets)
    notes = []
    if task and (mapping := load_class_map(classes) or _shared_classes(sets, task)):
        sets = [mapping.apply(dataset.with_only(task.labels)) for dataset in sets]
    else:
        reason = (
            "name other classes; pass --classes" if task else "do not both have labels of one kind"
        )
        task = None
        notes = [f"Labels were not compared, as the sets {reason}."]
    backbone = None if weights == "none" else backbone_file(weights)
    result = compare_sets(sets[0], sets[1], task, backbone, adviser_for(sets[0], sets[1]))
    result.notes += notes + [
        f"{MAX_FRAMES:,} frames from all through {d} were used."
        for d in sets
        if len(d) > MAX_FRAMES
    ]
    if out:
        with new_folder(Path(out)) as folder:
            save_comparison(folder, result, sets[0], sets[1])
        result.report = str(Path(out) / REPORT)
    return result


def _shared_task(sets: list[Dataset]) -> Task | None:
    """Masks where both sets are made for them, and else boxes."""
    kinds: list[LabelKind] = ["boxes", "mask"]
    if all(dataset.main_labels == "mask" for dataset in sets):
        kinds.reverse()
    shared = [kind for kind in kinds if all(dataset.classes(kind) for dataset in sets)]
    return default_task(shared[0]) if shared else None


def _shared_classes(sets: list[Dataset], task: Task) -> ClassMap | None:
    ours, theirs = (dataset.classes(task.labels) for dataset in sets)
    for class_set in CLASS_SETS.values():
        if ours in (tuple(class_set.members), class_set.boxed):
            return class_set
    own = by_name(ours)
    return own if any(map(own.target, theirs)) else None
