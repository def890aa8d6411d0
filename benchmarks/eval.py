"""`simgap eval`, with a 1,000-draw interval, beside pycocotools and hotcoco giving the bare score.

All are timed as whole processes on the same files. It also times simgap at ten times the size,
on instance masks, and on 2,000 masks of 2048x1024.
"""

import argparse
import json
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from harness import HERE, SIMGAP, finish, peer_python, say, timed

CLASSES = 80
DETECTIONS = 100
TRUTHS = 7
DISTINCT_MASKS = 20


def random_boxes(rng, count):
    sides = np.exp(rng.uniform(2, 5.7, (count, 2)))
    return np.hstack([rng.uniform(0, 1, (count, 2)) * (np.array([640, 480]) - sides), sides])


def write_boxes(folder, images):
    """Each truth has three detections near it; the rest are clutter."""
    rng = np.random.default_rng(0)
    truths = []
    results = []
    shares = 1 / np.arange(1, CLASSES + 1)
    for image in range(images):
        count = min(rng.poisson(TRUTHS), DETECTIONS // 3)
        boxes = random_boxes(rng, count)
        labels = rng.choice(CLASSES, count, p=shares / shares.sum())
        for box, label in zip(boxes.round(2).tolist(), labels.tolist(), strict=True):
            entry = {"id": len(truths) + 1, "image_id": image, "category_id": label, "bbox": box}
            truths.append({**entry, "area": box[2] * box[3], "iscrowd": int(rng.random() < 0.01)})
        near = np.repeat(boxes, 3, axis=0)
        near = np.abs(near + rng.normal(0, 0.08, near.shape) * np.tile(near[:, 2:], 2))
        clutter = DETECTIONS - len(near)
        found = np.vstack([near, random_boxes(rng, clutter)]).round(2).tolist()
        named = np.append(
            np.repeat(labels, 3), rng.choice(CLASSES, clutter, p=shares / shares.sum())
        ).tolist()
        scores = np.append(rng.beta(3, 2, len(near)), rng.beta(1, 6, clutter)).round(4).tolist()
        rows = zip(named, found, scores, strict=True)
        results.append(
            json.dumps(
                [{"image_id": image, "category_id": k, "bbox": b, "score": s} for k, b, s in rows]
            )[1:-1]
        )
    truth = {
        "info": {},
        "images": [
            {"id": i, "file_name": f"{i}.jpg", "width": 640, "height": 480} for i in range(images)
        ],
        "categories": [{"id": k, "name": f"class {k}"} for k in range(CLASSES)],
        "annotations": truths,
    }
    files = folder / f"truth{images}.json", folder / f"results{images}.json"
    files[0].write_text(json.dumps(truth))
    files[1].write_text(f"[{','.join(results)}]")
    return files


def write_instances(folder, images):
    """The same boxes, with the ellipse in each as its mask: a polygon if true, and else runs."""
    from pycocotools import mask as coco_mask

    def ellipse(box):
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        circle = (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
        return [(box[:2] + circle * box[2:]).round(2).ravel().tolist()]

    truth, results = (json.loads(file.read_text()) for file in write_boxes(folder, images))
    for item in truth["annotations"]:
        item["segmentation"] = ellipse(item["bbox"])
    for item in results:
        (code,) = coco_mask.frPyObjects(ellipse(item["bbox"]), 480, 640)
        item["segmentation"] = code | {"counts": code["counts"].decode()}
    files = folder / "instances.json", folder / "found.json"
    for file, content in zip(files, (truth, results), strict=True):
        file.write_text(json.dumps(content))
    return files


def write_masks(folder, count):
    rng = np.random.default_rng(0)
    for side in ("data/masks", "pred"):
        (folder / side).mkdir(parents=True)
        (folder / side / "classes.json").write_text(json.dumps([f"class {k}" for k in range(19)]))
        for i in range(count):
            if i < DISTINCT_MASKS:
                fields = [
                    cv2.resize(
                        rng.random((12, 24), np.float32),
                        (2048, 1024),
                        interpolation=cv2.INTER_CUBIC,
                    )
                    for _ in range(19)
                ]
                cv2.imwrite(
                    str(folder / side / f"{i}.png"), np.argmax(fields, axis=0).astype(np.uint8)
                )
            else:
                os.link(folder / side / f"{i % DISTINCT_MASKS}.png", folder / side / f"{i}.png")
    return folder / "data", folder / "pred"


def written(write, folder, count):
    """In a process of its own, whose memory the timed ones then do not inherit."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(write, folder, count).result()


def measured(*command):
    run = timed(*command)
    figures = json.loads(run.output.splitlines()[-1])
    kept = {name: figures[name] for name in ("score", "seconds_a_draw") if name in figures}
    return {"seconds": run.seconds, "peak_megabytes": run.peak_megabytes, **kept}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--masks", type=int, default=2000)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    peer = [peer_python("coco", "pycocotools", "hotcoco"), HERE / "peers" / "run_coco.py"]

    def simgap(truth, pred, *more):
        return measured(*SIMGAP, "eval", truth, "--pred", pred, "--json", *more)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simgap(*written(write_boxes, folder, 10))  # numba compiles once for each installation
        files = written(write_boxes, folder, options.images)
        raw = {"simgap": simgap(*files), "simgap_bare": simgap(*files, "--draws", 0)}
        raw |= {name: measured(*peer, name, *files) for name in ("pycocotools", "hotcoco")}
        per_draw = measured(*peer, "hotcoco", *files, 20)["seconds_a_draw"]
        raw["hotcoco"]["seconds_with_1000_draws"] = raw["hotcoco"]["seconds"] + 1000 * per_draw
        say("instance masks")
        simgap(*written(write_instances, folder, 10), "--task", "instances")
        files = written(write_instances, folder, options.images)
        raw["simgap_instances"] = simgap(*files, "--task", "instances")
        raw["pycocotools_instances"] = measured(*peer, "pycocotools", *files)
        say("ten times the size, and masks")
        raw["simgap_ten_times"] = simgap(*written(write_boxes, folder, 10 * options.images))
        raw["simgap_masks"] = simgap(*written(write_masks, folder, options.masks))
    own = raw["simgap"]["seconds"]
    ratios = {
        "with_interval_over_pycocotools_bare": raw["pycocotools"]["seconds"] / own,
        "with_interval_over_hotcoco_with_interval": raw["hotcoco"]["seconds_with_1000_draws"] / own,
        "instances_with_interval_over_pycocotools_bare": raw["pycocotools_instances"]["seconds"]
        / raw["simgap_instances"]["seconds"],
        "bare_over_hotcoco_bare": raw["hotcoco"]["seconds"] / raw["simgap_bare"]["seconds"],
    }
    finish({"ratios": ratios, "raw": raw}, options.json)


if __name__ == "__main__":
    main()
