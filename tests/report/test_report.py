import csv
import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from samples import camvid_layout, coco, mask_dataset, write

import simgap

HOSTILE = ("<script>console.error('ran')</script>", "=1+1", r"$\frac$ {{ 7*7 }}")


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


def opened(browser, report):
    """The page, once it has loaded with no console message and no request but for itself."""
    page, events, address = browser.new_page(), [], report.resolve().as_uri()
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: events.append(request.url))
    page.goto(address)
    assert [event for event in events if not event.startswith("data:")] == [address]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    return page


def test_a_studys_report_stands_alone(browser, weights, tmp_path):
    settings = {
        "frames": {"train": 2, "test": 2},
        "size": "56x42",
        "train": {"steps": 3, "weights": weights},
    }
    results = simgap.run("quickstart", camvid_layout(tmp_path / "camvid"), "out", set=settings)
    page = opened(browser, tmp_path / shutil.copy("out/report.html", "moved.html"))
    assert f"{results.headline().real.score:.1f} on real photos" in page.inner_text("#finding")
    assert page.locator("img").count() == len(list((tmp_path / "out/figures").iterdir())) == 9
    assert "The same scene under each engine" in page.inner_text("body")


def test_the_worst_frames_are_filtered_by_class_and_kind(browser, tmp_path):
    """Frames 0 and 1 miss a nut, 2 misses a bolt, and 3 has a spurious bolt."""
    box = [2, 2, 9, 9]
    names = {number: f"f{number}x.jpg" for number in range(8)}
    true = [(number, 1 + (number == 2), box) for number in names]
    found = [(number, 1, box, {"score": 0.9}) for number in range(3, 8)]
    found.append((3, 2, [20, 12, 5, 5], {"score": 0.9}))
    truth, pred = (
        write(tmp_path / f"{name}.json", coco(names, {1: "nut", 2: "bolt"}, boxes))
        for name, boxes in (("truth", true), ("pred", found))
    )
    simgap.gap(truth, truth, sim_pred=pred, real_pred=pred, out="out", draws=20)
    page = opened(browser, tmp_path / "out/report.html")
    shown = []
    for choice in ("any class", "bolt", "missed", "any class"):
        page.click(f".filters label:text-is('{choice}')")
        captions = page.locator(".strip figure:visible").all_inner_texts()
        shown.append("".join(caption[1] for caption in captions))
    assert shown == ["0123", "23", "2", "012"]


def hostile_masks(folder):
    masks = {f"<b>{i}": np.uint8([[0, 1, 2, i % 3]]) for i in range(3)}
    data = mask_dataset(folder / "data", masks, HOSTILE)
    return data, shutil.copytree(data / "masks", folder / "pred")


def hostile_boxes(folder):
    boxes = [(1, k, [5 * k, 2, 4, 9], {"score": 0.9}) for k in range(3)]
    content = coco({1: "<b>.jpg", 2: "b.jpg"}, dict(enumerate(HOSTILE)), boxes)
    return write(folder / "truth.json", content), write(folder / "pred.json", content)


@pytest.mark.parametrize("make", [hostile_masks, hostile_boxes])
def test_class_names_stay_text(browser, tmp_path, make):
    data, pred = make(tmp_path)
    assert simgap.gap(data, data, sim_pred=pred, real_pred=pred, out="out").gap_abs == 0
    page = opened(browser, tmp_path / "out/report.html")
    assert all(name in page.inner_text("body") for name in HOSTILE)
    assert page.locator("script, b").count() == 0
    cells = [
        cell
        for row in csv.reader((tmp_path / "out/results.csv").read_text().splitlines())
        for cell in row
    ]
    assert "real: =1+1" in cells
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)


def test_a_report_is_written_again_from_saved_results_alone(tmp_path, cli):
    data, pred = hostile_boxes(tmp_path)
    simgap.gap(data, data, sim_pred=pred, real_pred=pred, out="out")
    first = (tmp_path / "out/report.html").read_text()
    for file in (data, pred, tmp_path / "out/report.html"):
        file.unlink()
    assert cli("report", "out").code == 0
    assert (tmp_path / "out/report.html").read_text() == first

    stored = json.loads((tmp_path / "out/results.json").read_text())
    stored["pictures"][0]["file"] = "../private.jpg"
    write(tmp_path / "out/results.json", stored)
    assert "not in figures/" in cli("report", "out").refusal()
