# The default detector, trained on rendered streets whose boxes take in hidden parts.
world:
  world: street
  labels: {boxes: full, min_visible: 0.2}
classes: street7
train_on_real: false
frames: {train: 400, test: 40}
size: 480x360
train: {model: centres-dinov2-s}
runs:
  pathtrace: {engine: pathtrace, spp: 8}
