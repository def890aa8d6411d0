# The same streets under two engines; a segmenter trained on each; their scores on real photos.
world: street
classes: street7
frames: {train: 160, test: 40}
size: 480x360
train: {steps: 400}
runs:
  lambert: {engine: lambert}
  pathtrace: {engine: pathtrace, spp: 8}
