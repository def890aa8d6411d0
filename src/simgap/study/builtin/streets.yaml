# How far rendered streets alone take the default segmenter, over three training seeds.
world: street
classes: street7
train_on_real: false
frames: {train: 400, test: 40}
size: 480x360
train: {steps: 800}
runs:
  pathtrace: {engine: pathtrace, spp: 8}
sweep:
  seed: [0, 1, 2]
