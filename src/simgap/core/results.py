"""The records that commands return and print as JSON. Scores run from 0 to 100."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Interval = tuple[float, float]  # 95%


class Record(BaseModel):
    """Fields can be read as attributes, or by the keys that `--json` prints."""

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)


class Difference(Record):
    """`first` less `second`, on the same frames."""

    first: str
    second: str
    difference: float
    interval: Interval | None
    verdict: Literal["better", "worse", "cannot tell"]


class Score(Record):
    """Detection adds AP50 and its other figures as further fields."""

    model_config = ConfigDict(extra="allow")

    metric: Literal["mIoU", "mAP"]
    score: float
    interval: Interval | None  # None for a single image
    per_class: dict[str, float]
    per_class_intervals: dict[str, Interval] = {}
    intervals: dict[str, Interval] = {}  # of the further figures
    per_clip: dict[str, float] = {}  # given when there are few clips
    absent: list[str] = []  # classes with nothing to score, left out of the mean
    left_out: list[str] = []  # classes that the mapping dropped
    data: str = ""
    split: str = ""
    images: int = 0
    resampling: str = ""
    notes: list[str] = []
    against: Difference | None = None


class Finding(Record):
    cause: str
    text: str


class Gap(Record):
    sim: Score
    real: Score
    gap_abs: float
    gap_interval: Interval | None
    gap_rel: float | None  # undefined when the sim score is 0
    gap_rel_interval: Interval | None = None
    findings: list[Finding] = []
    stand_in: bool = False  # the "real" side is simulated too
    report: str | None = None


class Run(Gap):
    name: str
    seed: int = 0
    status: str = "done"
    model: str | None = None  # relative to the study's folder
    real_images: int = 0  # how many it trained on
    gap_oracle: float | None = None
    gap_oracle_interval: Interval | None = None
    real_sets: list[Score] = []


class Picture(Record):
    section: Literal["engines", "best", "worst"]
    file: str  # relative to the results
    caption: str


class Results(Record):
    format_version: int = 1
    name: str
    classes: list[str]
    runs: list[Run]
    comparisons: list[Difference] = []
    pictures: list[Picture] = []
    notes: list[str] = []
    folder: str | None = None

    def headline(self) -> Run:
        """The run that a summary speaks of: the best on real data of those with no real label."""
        return max(
            self.runs, key=lambda run: (run.name != "real", not run.real_images, run.real.score)
        )


class Check(Record):
    format: str
    images: int
    objects: dict[str, int]
    pixels: dict[str, int]
    warnings: list[str]
    splits: dict[str, int] = {}
    clips: int | None = None
    image_sizes: dict[str, int] = {}
    box_sizes: dict[str, int] = {}
    ignore_regions: int = 0
    left_out: list[str] = []
    contact_sheet: str | None = None


class Written(Record):
    """A folder that a command made."""

    out: str
    images: int
    classes: list[str]
    notes: list[str] = []

    def __fspath__(self) -> str:
        return self.out

    def __str__(self) -> str:
        return self.out
