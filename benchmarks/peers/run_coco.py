"""Scores results with a peer. Usage: run_coco.py pycocotools|hotcoco TRUTH RESULTS [DRAWS]"""

import contextlib
import json
import sys
import time

peer, truth_file, results_file, *draws = sys.argv[1:]
if peer == "hotcoco":
    from hotcoco import COCO, COCOeval, compare
else:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

with contextlib.redirect_stdout(sys.stderr):
    truth = COCO(truth_file)
    evaluation = COCOeval(
        truth, truth.loadRes(results_file), "segm" if "instances" in truth_file else "bbox"
    )
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    figures = {"score": 100 * float(evaluation.stats[0])}
    if draws:
        started = time.perf_counter()
        compare(evaluation, evaluation, n_bootstrap=int(draws[0]))
        # Its bootstrap is of a comparison, so each draw scores two models.
        figures["seconds_a_draw"] = (time.perf_counter() - started) / int(draws[0]) / 2
print(json.dumps(figures))
