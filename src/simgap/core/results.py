"""The records that commands return and print as JSON. Scores run from 0 to 100."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Interval = tuple[float, float]  # 95%
Metric = Literal["mIoU", "mAP", "mask mAP"]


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

    def reversed(self) -> Difference:
        opposite: dict[str, Any] = {"better": "worse", "worse": "better"}
        return Difference(
            first=self.second,
            second=self.first,
            difference=-self.difference,
            interval=self.interval and (-self.interval[1], -self.interval[0]),
            verdict=opposite.get(self.verdict, self.verdict),
        )


class Score(Record):
    """Detection adds AP50 and its other figures as further fields."""

    model_config = ConfigDict(extra="allow")

    metric: Metric
    score: float
    corrected: float | None = None  # the likely score on a very large set of such frames
    interval: Interval | None  # of that; None for a single image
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
    evidence: str = ""
    next_step: str = ""
    points: float | None = None  # of the gap, that it explains
    interval: Interval | None = None
    tested: bool = False  # by an intervention
    change: dict[str, Any] = {}  # to a study's run, by dotted key, that `next_step` asks for
    statistic: str | None = None  # of the frames, that shows it


class Value(Record):
    name: str
    value: float
    interval: Interval | None = None


class Shift(Record):
    """The mean of one statistic of the frames, on each side."""

    name: str
    sim: float
    real: float
    interval: Interval | None  # of real less sim
    strength: float  # the difference in standard deviations of the frames; 0 if it is in doubt

    def shown(self, value: float) -> str:
        """A value as people read it; statistics that act by ratios are kept as logs."""
        if self.name.startswith(("share", "object ", "visibility")):
            return f"{math.exp(value) if self.name == 'object size' else value:.1%}"
        return f"{value if self.name == 'objects a frame' else math.exp(value):.3g}"


class Confusion(Record):
    true: str
    predicted: str
    share: float  # percent of the true class's pixels


class Slice(Value):
    by: str
    images: int


class Mistakes(Record):
    """What went wrong on one side, in up to a thousand of its frames."""

    images: int
    confusions: list[Confusion] = []
    trimap: list[Value] = []  # mIoU within each distance of a true boundary
    boxes: dict[str, int] = {}  # found, missed, mislocated, confused and spurious
    errors: dict[str, float] = {}  # the mAP that mending each of TIDE's kinds would gain
    errors_AP50: dict[str, float] = {}
    box_scale: float | None = None  # a true box's side over its prediction's
    rescaled: tuple[float, float] | None = None  # mAP before and after scaling predictions by it


class Diagnosis(Record):
    sim: Mistakes
    real: Mistakes
    shares: list[Value]  # each class's points of the gap
    kinds: list[Value]  # the gap of things, and of stuff
    shifts: list[Shift]
    slices: list[Slice]  # of the real side


class Gap(Record):
    sim: Score
    real: Score
    gap_abs: float
    gap_corrected: float | None = None  # for the sets' sizes, over the classes that both score
    gap_interval: Interval | None
    gap_rel: float | None  # undefined when the sim score is 0
    gap_rel_interval: Interval | None = None
    findings: list[Finding] = []
    checked: list[Finding] = []  # differences that were tested, and showed no harm
    unexplained: float | None = None  # the points of the gap that no finding accounts for
    first_step: str = ""
    diagnosis: Diagnosis | None = None
    stand_in: bool = False  # the "real" side is simulated too
    report: str | None = None


class Run(Gap):
    name: str
    seed: int = 0
    status: Literal["done", "stopped", "diverged"] = "done"
    model: str | None = None  # relative to the study's folder
    real_images: int = 0  # how many it trained on
    trained_on: dict[str, int] = {}  # frames, by the study's name for each dataset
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


class Group(Record):
    """The runs that differ only in their seed. Its intervals cover frames and seeds alike."""

    name: str
    runs: list[str]
    score: float
    interval: Interval | None
    seed_spread: float | None
    val_score: float | None
    per_class: dict[str, float]
    per_clip: dict[str, float]


class Effect(Difference):
    """Of one setting of the world, the engine or the sensor, on the same scenes."""

    parameter: str
    before: str
    after: str


class RenderCost(Record):
    group: str
    seconds: float  # a frame
    behind_best: Difference


class FidelityView(Record):
    """How one model answers to the render settings."""

    model: str
    costs: list[RenderCost]
    best: str
    cheapest: str  # of those not measurably worse than the best
    real_trained: str | None
    class_spread: list[Value]  # the deviation of IoU over path tracing at 40 samples and more
    kind_spread: list[Value]  # its mean over things, and over stuff


class Fidelity(Record):
    views: list[FidelityView]
    gabor: dict[str, list[Value]]  # KL divergence by scale, for each render setting


class Budget(Record):
    """The ways of using one number of real labels."""

    frames: int
    groups: dict[str, str]  # by method: alone, mixed, fine-tuned
    gains: list[Difference]  # over the real frames alone
    chosen: str | None  # the method that validates best


class LabelCurve(Record):
    budgets: list[Budget]
    sim_only: str | None
    worth: list[str]  # what the sim data is worth in real labels, in words


class Rung(Record):
    group: str
    gain: Difference | None  # over the rung below, on the test frames
    val_gain: Difference | None


class Ladder(Record):
    rungs: list[Rung]
    recommended: list[str]
    advice: str


class Improvement(Record):
    """Advice that was drawn from one half of the real frames, and tried on the other."""

    followed: list[str]
    change: dict[str, Any]
    gain: Difference


class Picture(Record):
    section: Literal[
        "engines", "best", "worst", "sim", "real", "unlike", "before", "after", "cause"
    ]
    file: str  # relative to the results
    caption: str
    finding: int | None = None  # the place of the one that it shows
    errors: list[tuple[str, str]] = []  # each kind in it, with its class


class Results(Record):
    format_version: int = 1
    name: str
    classes: list[str]
    runs: list[Run]
    comparisons: list[Difference] = []
    groups: list[Group] = []
    effects: list[Effect] = []
    analysis: Analysis | None = None
    fidelity: Fidelity | None = None
    labels: LabelCurve | None = None
    ladder: Ladder | None = None
    improvement: Improvement | None = None
    failures: list[str] = []  # steps that failed; the runs that needed them are absent
    pictures: list[Picture] = []
    notes: list[str] = []
    folder: str | None = None

    def ranked(self) -> list[Run]:
        """Finished runs first, by real score: a small gap can just mean a poor sim score."""
        return sorted(self.runs, key=lambda run: (run.status != "done", -run.real.score))

    def headline(self) -> Run:
        """The run that a summary speaks of: the first seed of the best setting with no real
        label, by validation where there was any."""
        groups = {name: group for group in self.groups for name in group.runs}

        def merit(run: Run) -> tuple:
            group = groups.get(run.name)
            is_done = run.status == "done"
            is_sim = not any(n.startswith("real") for n in run.trained_on)
            scores = (group.val_score, group.score) if group else (run.val_score, run.real.score)
            return is_sim, is_done, scores[0] or 0, scores[1]

        return max(self.runs, key=merit)

    def group(self, name: str) -> Group:
        return next(group for group in self.groups if group.name == name)


class Neighbour(Record):
    """A real frame, and the rendered one that is most like it."""

    real: str
    sim: str
    distance: float


class Comparison(Record):
    """How two sets of images differ."""

    format_version: int = 1
    sim: str
    real: str
    images: tuple[int, int]  # that were looked at
    findings: list[Finding]
    shifts: list[Shift]
    gabor: list[Value]  # KL divergence by scale
    gabor_floor: list[Value]  # the same between two halves of the real set
    spectra: dict[str, list[float]]  # "cycles" a pixel, and the log power of "sim" and "real"
    distance: Value | None  # between the two sets' features
    floor: Value | None  # between two halves of the real set
    least_like: list[Neighbour]
    pictures: list[Picture] = []
    notes: list[str] = []
    report: str | None = None


class Tuned(Record):
    name: str
    before: Any  # as a world file has it
    after: Any


class Tuning(Record):
    format_version: int = 1
    world: str
    real: str
    images: int
    parameters: list[Tuned]  # those that changed
    unchanged: list[str]  # they fit already, or cannot be told from the images
    distances: dict[str, list[float]]  # by round: of the "scene", and of the "sensor"
    pictures: list[Picture] = []
    notes: list[str] = []
    out: str | None = None
    report: str | None = None


class Selection(Record):
    out: str
    images: int  # that it chose among
    frames: list[str]  # the most useful first
    notes: list[str] = []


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
    scaled: bool  # some times are a reference machine's, scaled by a probe of this one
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
