"""Train a network of your own on rendered streets, and score its predictions."""

from torch import nn

import simgap


def network():
    return nn.Sequential(nn.Conv2d(3, 32, 7, 4, 3), nn.ReLU(), nn.Conv2d(32, 7, 5, padding=2))


data = simgap.render("street", 20, "data", engine="lambert", size="96x72")
model = simgap.train(data, "model", model=network(), steps=60, learning_rate=0.01)
simgap.predict(model, data, "predictions", network=network())
print(f"mIoU {simgap.eval(data, pred='predictions').score:.1f}")
