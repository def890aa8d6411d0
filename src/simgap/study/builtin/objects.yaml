# From a folder of meshes (--meshes) to a trained detector.
world: objects
frames: {train: 200, test: 40}
size: 448x336
train: {model: centres-dinov2-s, views: 2, steps: 800}
runs:
  detector: {engine: pathtrace, spp: 8}
