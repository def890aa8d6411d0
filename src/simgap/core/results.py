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
    status: Literal["done", "stopped", "diverged"] = "done"
    model: str | None = None  # relative to the study's folder
    real_images: int = 0  # how many it trained on
    gap_oracle: float | None = None
    gap_oracle_interval: Interval | None = None
    real_sets: list[Score] = []
    settings: dict[str, Any] = {}  # of its training
    val_score: float | None = None
    steps: int = 0
    planned_steps: int = 0
    history: list[dict[str, float]] = []


class Line(Record):
    """Real score against sim score, over runs."""

    runs: int
    slope: float
    slope_interval: Interval | None
    intercept: float
    intercept_interval: Interval | None


class BestRow(Record):
    name: str
    head: str
    backbone: str
    optimiser: str
    learning_rate: float
    sim: float
    sim_interval: Interval | None
    real: float
    real_interval: Interval | None
    gap_abs: float
    gap_interval: Interval | None
    gap_rel: float | None
    seed_spread: float | None  # the deviation of the real score over seeds


class Spread(Record):
    """The largest gap less the smallest."""

    points: float
    interval: Interval | None


class Statistics(Record):
    optimiser: str
    figure: str
    models: int
    mean: float
    mean_interval: Interval | None
    deviation: float | None
    least: float
    most: float


class View(Record):
    """The best run of each model, by one way of choosing it."""

    by_model: list[BestRow]
    by_head: list[BestRow]
    by_backbone: list[BestRow]
    range_over_heads: Spread | None
    range_over_backbones: Spread | None
    optimisers: list[Statistics]


class Analysis(Record):
    converged: float
    counted: list[str]
    not_converged: list[str]
    regressions: dict[str, Line]  # "all", and each family of backbones
    by_validation: View | None
    optimistic: View | None  # chosen on the real test set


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
    analysis: Analysis | None = None
    pictures: list[Picture] = []
    notes: list[str] = []
    folder: str | None = None

    def ranked(self) -> list[Run]:
        """Finished runs first, by real score: a small gap can just mean a poor sim score."""
        return sorted(self.runs, key=lambda run: (run.status != "done", -run.real.score))

    def headline(self) -> Run:
        """The run that a summary speaks of: the best that trained on simulation, by validation
        where there was any."""
        return max(
            self.ranked(),
            key=lambda run: (run.name != "real", run.status == "done", run.val_score or 0),
        )


class PlannedRun(Record):
    name: str
    settings: dict[str, Any]
    steps: int  # at most
    seconds: float
    bytes: float


class Plan(Record):
    """A dry run. Time and disk are of the work that is not in the cache yet."""

    name: str
    runs: list[PlannedRun]
    seconds: float
    bytes: float
    rendering_seconds: float
    share_of_steps: float  # that halving is expected to leave
    to_do: list[str]  # the steps that are known before any has run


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
