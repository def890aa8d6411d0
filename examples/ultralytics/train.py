"""Ultralytics as a study's trainer. Run it with a Python that has the package `ultralytics`."""

import sys
from pathlib import Path

from ultralytics import YOLO

start, epochs, seed, data, images, predictions, folder = sys.argv[1:]
model = YOLO(start)
model.train(data=f"{data}/data.yaml", epochs=int(epochs), seed=int(seed), project=folder)
for result in model.predict(images, conf=0.001, retina_masks=True, stream=True, verbose=False):
    file = Path(predictions, Path(result.path).stem + ".txt")
    file.touch()  # an image with nothing in it gets an empty file
    result.save_txt(file, save_conf=True)
