"""The command `predict`."""

from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike, new_folder, require_unused
from simgap.core.results import Written
from simgap.data.loading import DataLike, open_dataset
from simgap.train.card import ModelCard


def predict(
    model: PathLike,
    images: DataLike,
    out: PathLike,
    *,
    draw: bool = True,
    confidence: float = 0.25,
    crf: bool | None = None,
    every: int = 1,
    network: object = None,
) -> Written:
    """Write a model's predictions.

    Args:
        model: A model folder.
        images: A photo or video, a folder of them, or a dataset (its test split, unless one is
            named).
        out: A new or empty folder to write.
        draw: For a detector, also write each photo and video with its boxes.
        confidence: The least score of a drawn box.
        crf: Whether a segmenter's masks go through the dense CRF; by default, as trained.
        every: Predict on one in so many frames of a video.
        network: If the model was your own `nn.Module`, one like it to load the weights into.
    """
    card = ModelCard.read(Path(model))
    task = card.settings.task
    if crf and "crf" in task.unused_settings:
        raise SimgapError(f"{model}: is a detector, and the CRF refines masks; leave out --crf")
    if network is not None and not card.settings.spec.is_own:
        raise SimgapError(f"{model}: is {card.settings.model}, not your module; leave out network")
    if every < 1:
        raise SimgapError(f"--every {every}: give 1 or more")
    require_unused(Path(out))
    # With the model's names, no class table is needed; no label is read.
    whole, split = open_dataset(images, task.labels, names=card.classes, frame_step=every)
    default = "all" if whole.format == "images" else whole.default_split(task.labels, "test", "val")
    dataset = whole.pick(split or default).require_images()
    from simgap.report.drawing import save_drawn
    from simgap.train.prediction import predict_dataset

    with new_folder(Path(out)) as folder:
        predicted = predict_dataset(Path(model), dataset, folder, crf, network)
        if draw:
            save_drawn(folder / "drawn", task, predicted, card.classes, confidence)
    return Written(
        out=str(out),
        images=len(dataset),
        classes=list(card.classes),
        notes=[f"predicted for {dataset}", *(dataset.notes if whole.format == "images" else ())],
    )
