# From a folder of meshes (--meshes) to a trained detector.
world: objects
frames: {train: 300, test: 60}
size: 448x336
train: {model: centres-dinov2-s, views: 1}
runs:
  detector: {engine: pathtrace, spp: 8}
