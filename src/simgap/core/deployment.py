"""The record that `distil` returns."""

from simgap.core.results import Difference, Record, Score, Written


class Deployed(Record):
    """One model as an ONNX file."""

    model: str
    score: Score
    seconds: float | None  # for a frame in ONNX Runtime; None if ONNX cannot hold the model
    bytes: int | None


class Distillation(Written):
    teacher: Deployed
    student: Deployed
    change: Difference  # the student's score less the teacher's
    is_real: bool  # whether the scores are on photos, rather than renders
    onnx: str
