"""Causes are planted in a copy of other scenes, and must be the first that is named."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import BARE_STREET, write
from scipy import ndimage, stats

import simgap
from simgap.core.labels import STREET7, Boxes, things_among
from simgap.diagnose.content import feature_distance
from simgap.diagnose.texture import gabor_divergence, texture_of
from simgap.measure import gabor
from simgap.measure.appearance import noise_level, spectrum
from simgap.measure.box_errors import error_kinds, log_box_scale
from simgap.measure.trimap import WIDTHS, banded_confusion

FRAMES, SIZE = 60, (160, 120)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes") / "data"
    simgap.render(
        "street", 2 * FRAMES, folder, engine="lambert", size=SIZE, seed=5, set=BARE_STREET
    )
    return simgap.load_dataset(folder).samples


def shrunk(pixels, fill):
    small = cv2.resize(
        pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST if fill else cv2.INTER_AREA
    )
    return cv2.copyMakeBorder(small, 30, 30, 40, 40, cv2.BORDER_CONSTANT, value=fill)


PICTURES = {
    "blur": lambda image: cv2.GaussianBlur(image, (0, 0), 1.5),
    "darkness": lambda image: np.uint8(image * 0.4),
    "noise": lambda image: np.uint8(
        (image + np.random.default_rng(0).normal(0, 12, image.shape)).clip(0, 255)
    ),
    "smaller objects": lambda image: shrunk(image, 0),
}


def planted(folder, samples, cause, task):
    """A dataset, and predictions that are its plain labels less some."""
    rng, images, truths, found = np.random.default_rng(0), [], [], []
    for number, sample in enumerate(samples):
        image, mask = (np.array(Image.open(file)) for file in (sample.image, sample.mask.path))
        boxes = sample.boxes
        if cause == "smaller objects":
            mask, boxes = shrunk(mask, 255), boxes.moved((0.5, 0.5), (40, 30))
        write(folder / f"images/{sample.name}.png", PICTURES.get(cause, np.copy)(image))
        if task == "segment":
            write(folder / f"masks/{sample.name}.png", mask)
            moved = np.roll(mask, 1, axis=1)
            moved = np.where(moved == 255, mask % 255, moved)
            write(folder.with_suffix(".pred") / f"{sample.name}.png", moved)
        images.append(
            {"id": number, "file_name": f"images/{sample.name}.png", "width": 160, "height": 120}
        )
        for centre, size, label in zip(boxes.centres, boxes.wh, boxes.labels.tolist(), strict=True):
            item, drawn = (
                {"image_id": number, "category_id": label},
                size * (1.5 if cause == "looser boxes" else 1),
            )
            truths.append({**item, "bbox": [*(centre - drawn / 2), *drawn]})
            size = size * rng.uniform(0.9, 1.1, 2)
            found += [
                {**item, "bbox": [*(centre - size / 2), *size], "score": rng.uniform(0.3, 1)}
            ] * (rng.random() < 0.9)
    if task == "segment":
        for place in (folder, folder.with_suffix(".pred")):
            write(place / "classes.json", list(STREET7))
        return folder, folder.with_suffix(".pred")
    categories = [{"id": i, "name": name} for i, name in enumerate(STREET7[:2])]
    write(
        folder / "annotations.json",
        {"images": images, "categories": categories, "annotations": truths},
    )
    return folder, write(folder.with_suffix(".json"), found)


CASES = [
    *(("segment", cause, False) for cause in (None, "blur", "darkness", "smaller objects")),
    *(("detect", cause, False) for cause in (None, "noise", "smaller objects", "looser boxes")),
    ("segment", None, True),
    ("detect", "blur", True),
]


@pytest.mark.parametrize(("task", "cause", "same_scenes"), CASES)
def test_a_planted_cause_is_named_first(scenes, tmp_path, task, cause, same_scenes):
    sim, sim_pred = planted(tmp_path / "sim", scenes[:FRAMES], None, task)
    real, real_pred = planted(
        tmp_path / "real", scenes[:FRAMES] if same_scenes else scenes[FRAMES:], cause, task
    )
    result = simgap.gap(sim, real, sim_pred=sim_pred, real_pred=real_pred, draws=200)
    assert [finding.cause for finding in result.findings[:1]] == [cause] * bool(cause)
    assert all(finding.evidence and finding.next_step for finding in result.findings)
    if cause == "looser boxes":
        assert result.diagnosis.real.box_scale == pytest.approx(1.5, rel=0.03)
        assert result.diagnosis.real.rescaled[1] > 50 > 5 > result.diagnosis.real.rescaled[0]
        assert result.findings[0].points == pytest.approx(result.gap_abs, rel=0.15)
    elif cause in ("blur", "darkness", "noise"):
        assert (result.findings[0].tested, result.findings[0].points) == (False, None)
    assert sum(share.value for share in result.diagnosis.shares) == pytest.approx(result.gap_abs)


@pytest.mark.parametrize("cause", [None, "blur"])
def test_compare_names_it_with_no_model(scenes, tmp_path, cause, weights, cli):
    sim, _ = planted(tmp_path / "sim", scenes[:FRAMES], None, "segment")
    real, _ = planted(tmp_path / "real", scenes[FRAMES:], cause, "segment")
    target = real / "images" if cause == "blur" else real  # with no labels
    result = cli("compare", sim, target, "--weights", weights, "--out", "out", "--json").json()
    assert [finding["cause"] for finding in result["findings"][:1]] == [cause] * bool(cause)
    assert len({pair["real"] for pair in result["least_like"]}) == 8
    page = (tmp_path / "out/report.html").read_text()
    assert cli("report", "out").code == 0 and (tmp_path / "out/report.html").read_text() == page


def test_a_slice_scores_as_its_frames_do_alone(scenes, tmp_path):
    data, pred = planted(tmp_path / "all", scenes[:12], None, "segment")
    part = next(
        s
        for s in simgap.gap(data, data, sim_pred=pred, real_pred=pred).diagnosis.slices
        if s.name == "darkest third"
    )
    by_light = sorted(scenes[:12], key=lambda s: np.mean(Image.open(s.image).convert("L")))
    assert part.value == pytest.approx(
        simgap.eval(*planted(tmp_path / "dark", by_light[:4], None, "segment")).score
    )


@given(st.integers(0, 999))
def test_trimaps_match_a_plain_reference(seed):
    rng = np.random.default_rng(seed)
    truth = np.kron(rng.choice([0, 1, 2, 255], (2, 3)), np.ones((19, 14))).astype(np.uint8)
    predicted = rng.choice([0, 1, 2, 255], truth.shape).astype(np.uint8)
    edge = ndimage.grey_dilation(truth, footprint=CROSS) != ndimage.grey_erosion(
        truth, footprint=CROSS
    )
    distance = ndimage.distance_transform_edt(~edge) if edge.any() else np.full(truth.shape, np.inf)
    for width, found in zip((*WIDTHS, None), banded_confusion(truth, predicted, 3), strict=True):
        band = distance < width if width else True
        assert found.tolist() == [
            [(band & (truth == t) & (predicted == p)).sum() for p in (0, 1, 2, 255)]
            for t in range(3)
        ]


CROSS = ndimage.generate_binary_structure(2, 1)


def test_gabor_divergence_matches_a_plain_reference(scenes):
    def shares(samples, scale):
        responses = []
        for sample in samples:
            grey = np.array(Image.open(sample.image)) @ [0.299, 0.587, 0.114]
            for angle in np.radians(gabor.ANGLES):
                wave, envelope = (
                    cv2.getGaborKernel((31, 31), scale, angle, length, 1, 0)
                    for length in (2 * scale, 1e9)
                )
                wave -= envelope * wave.sum() / envelope.sum()
                responses.append(
                    ndimage.correlate(grey, wave / np.linalg.norm(wave), mode="mirror")[::2, ::2]
                )
        return (
            np.histogram(np.arcsinh(responses).clip(-8, 8), 65, (-8, 8))[0] / np.size(responses)
            + 1e-7
        )

    found = gabor_divergence(texture_of(scenes[:2], 10**6), texture_of(scenes[2:4], 10**6))
    expected = [stats.entropy(shares(scenes[:2], s), shares(scenes[2:4], s)) for s in range(3, 9)]
    assert [value.value for value in found] == pytest.approx(expected, rel=5e-3)


def test_white_noise_has_its_deviation_and_a_flat_spectrum():
    noise = np.random.default_rng(0).normal(128, 6, (512, 512)).astype(np.float32)
    assert noise_level(noise) == pytest.approx(6, rel=0.1)
    assert np.ptp(spectrum(noise)) < 0.2


def test_feature_distance_is_zero_within_one_source_and_not_between_two():
    points = np.random.default_rng(0).normal(size=(3, 150, 8)) + np.array([0, 0, 2])[:, None, None]
    a, b, c = points / np.linalg.norm(points, axis=2, keepdims=True)
    alike, unlike = (feature_distance("", a, other, ([None] * 150,) * 2) for other in (b, c))
    assert alike.interval[0] < 0 < alike.interval[1] < 2 < 20 < unlike.interval[0]


def test_each_kind_of_box_error():
    def row(*starts, side=10):
        return [[x, 0, x + side, side] for x in starts]

    true = Boxes.of(row(0, 20, 40, 60, 100), [0, 0, 0, 0, -1])
    found = Boxes.of(
        row(0, 0, 26, 40, 80, 100, 60),
        [0, 0, 0, 1, 0, 0, 0],
        scores=[0.9, 0.8, 0.7, 0.7, 0.7, 0.7, 0.1],
    )
    assert error_kinds(true, found, 0.25) == {
        ("found", 0): 1,
        ("mislocated", 0): 1,
        ("confused", 0): 1,
        ("missed", 0): 1,
        ("spurious", 0): 2,
    }
    inner = Boxes.of([[2.5, 2.5, 7.5, 7.5]], [0], scores=[1])
    assert log_box_scale(true, inner, 0.1) == pytest.approx(np.log(2))


def test_things_are_told_by_name():
    assert things_among(STREET7) == ("vehicle", "pedestrian")
    assert things_among(("background", "car", "bolt")) == ("car", "bolt")
    assert things_among(("a", "b")) == ()


@pytest.mark.parametrize(("max_patches", "is_named"), [(900, True), (48, False)])
def test_larger_photos_are_no_cause_if_the_model_shrinks_them(
    streets, weights, max_patches, is_named
):
    simgap.render("street", 3, "large", engine="lambert", size="224x168", seed=4)
    simgap.train(f"{streets}@val", "model", weights=weights, steps=1, max_patches=max_patches)
    gap = simgap.gap(streets, "large@all", "model", draws=20)
    findings = gap.findings + gap.checked
    assert ("resolution" in [finding.cause for finding in findings]) == is_named
