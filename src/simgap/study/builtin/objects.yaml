# From a folder of meshes (--meshes) to a detector for photos of those parts (--real).
world: tabletop
frames: {train: 400, test: 40}
size: 560x420
train: {model: masks-dinov2-s, steps: 1300}
train_on_real: false
test_on: all
preview: true
predictions: true
runs:
  detector: {engine: pathtrace, spp: 4, bounces: 2, denoise: true}
scales:
  large:
    frames: {train: 1600, test: 40}
    train: {model: masks-dinov2-b, steps: 3000}
