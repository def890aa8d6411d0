"""The command `export`."""

from pathlib import Path

from simgap.core.errors import SimgapError
from simgap.core.files import PathLike, new_file
from simgap.core.images import read_image
from simgap.core.results import Written
from simgap.core.settings import parse_size
from simgap.train.card import ModelCard


def export(
    model: PathLike,
    out: PathLike,
    *,
    size: str | tuple[int, int] | None = None,
    check_on: PathLike | None = None,
) -> Written:
    """Write a model as ONNX. It is kept only if ONNX Runtime gives the model's own answers.

    Args:
        model: A model folder.
        out: The file to write.
        size: Width and height of the photos that it is for; by default, as in training.
        check_on: A photo on which to compare the two.
    """
    card = ModelCard.read(Path(model))
    file = Path(out)
    if file.exists():
        raise SimgapError(f"{file}: already exists; choose another --out or remove it")
    try:
        sides = parse_size(size) if size else None
    except ValueError as error:
        raise SimgapError(f"--size: {error}") from None
    from simgap.train.export import export_onnx

    content, usage = export_onnx(
        Path(model), sides, read_image(Path(check_on)) if check_on else None
    )
    new_file(file, content)
    notes = [usage, "checked against ONNX Runtime"]
    if card.crf:
        notes.append("the CRF is not part of the file")
    return Written(out=str(out), images=0, classes=list(card.classes), notes=notes)
