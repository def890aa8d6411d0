"""What render quality buys (Veeravasarapu et al., section 4)."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from simgap.core.labels import things_among
from simgap.core.results import Fidelity, FidelityView, RenderCost, Results, Value
from simgap.diagnose.texture import gabor_divergence
from simgap.measure.draws import interval
from simgap.study.analysis.groups import Outcome, Setting
from simgap.study.steps.render import seconds_a_frame
from simgap.study.steps.statistics import stored_texture

SETTLED_SPP = 40  # the paper's spread is over path tracing with this many samples or more


def answer(results: Results, outcome: Outcome) -> None:
    results.fidelity = fidelity_of(outcome.settings)


def with_repeats(settings: list[Setting]) -> list[Setting]:
    """The settled renders hardly differ, so their runs show the luck of a model's training where
    there is only one seed."""
    repeats = defaultdict(list)
    for setting in filter(_is_settled, settings):
        repeats[setting.job.settings.model].append(setting.real.score)
    return [
        replace(s, real=replace(s.real, repeats=tuple(repeats[s.job.settings.model])))
        for s in settings
    ]


def fidelity_of(settings: list[Setting]) -> Fidelity | None:
    by_model = defaultdict(list)
    gabor = {}
    for setting in settings:
        job = setting.job
        if list(job.trained_on()) == ["sim"] and isinstance(job.tests["sim"].origin, Path):
            by_model[job.settings.model].append(setting)
    for setting in next(iter(by_model.values()), []):
        textures = (stored_texture(setting.job, side) for side in ("sim", "real"))
        gabor[setting.name.partition("_")[0]] = gabor_divergence(*textures)
    controls = {s.job.settings.model: s.name for s in settings if s.job.is_control}
    views = [_view(model, own, controls.get(model)) for model, own in by_model.items()]
    return Fidelity(views=views, gabor=gabor) if views else None


def _view(model: str, settings: list[Setting], control: str | None) -> FidelityView:
    best = max(settings, key=lambda setting: setting.real.score)
    costs = [
        RenderCost(
            group=setting.name,
            seconds=seconds_a_frame(Path(str(setting.job.tests["sim"].origin))),
            behind_best=setting.real.less(best.real),
        )
        for setting in settings
    ]
    good_enough = (cost for cost in costs if cost.behind_best.verdict != "worse")
    by_class, by_kind = _spreads([s for s in settings if _is_settled(s)])
    return FidelityView(
        model=model,
        costs=costs,
        best=best.name,
        # Of two that cost the same, as with and without a sensor, the better.
        cheapest=min(good_enough, key=lambda c: (c.seconds, -c.behind_best.difference)).group,
        real_trained=control,
        class_spread=by_class,
        kind_spread=by_kind,
    )


def _is_settled(setting: Setting) -> bool:
    run = setting.job.run
    is_plain = list(setting.job.trained_on()) == ["sim"] and not (run.world or run.tuned)
    return is_plain and run.engine == "pathtrace" and (run.spp or 0) >= SETTLED_SPP


def _spreads(settings: list[Setting]) -> tuple[list[Value], list[Value]]:
    """Each class's standard deviation over `settings`, and the means of things and of stuff."""
    if len(settings) < 2:
        return [], []
    classes = tuple(
        name for name in settings[0].per_class() if all(name in s.per_class() for s in settings)
    )

    def deviations(name: str) -> np.ndarray:
        """That of the whole set, and then those of its resamples."""
        rows = [
            np.mean(
                [
                    np.append(e.score.per_class[name], e.class_draws[name])
                    for e in s.real.by_seed.values()
                    if name in e.class_draws
                ],
                axis=0,
            )
            for s in settings
        ]
        return np.std(rows, axis=0, ddof=1)

    def mean_of(label: str, names: tuple[str, ...]) -> Value:
        values = np.mean([deviations(name) for name in names], axis=0)
        return Value(name=label, value=values[0], interval=interval(values[1:], 0))

    things = things_among(classes)
    kinds = {"things": things, "stuff": tuple(name for name in classes if name not in things)}
    return (
        [mean_of(name, (name,)) for name in classes],
        [mean_of(kind, names) for kind, names in kinds.items() if things and names],
    )
