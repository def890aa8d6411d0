# A ladder of remedies from unlabelled real images, with the gain of each rung.
world: street
classes: street7
question: ladder
train_on_real: false
frames: {train: 400, test: 40}
size: 480x360
train: {steps: 800, crf_images: 12}
runs:
  sim: {spp: 8}
  tuned-sensor: {spp: 8, tuned: sensor}
  tuned-world: {spp: 8, tuned: world}
  self-training: {spp: 8, tuned: world, self_training: true}
  crf: {spp: 8, tuned: world, self_training: true, train: {crf: true}}
  few-labels:
    {spp: 8, tuned: world, self_training: true, train: {crf: true}, mix: {sim: 1, real: 1},
     real_frames: 10, choose: select}
  all-real: {spp: 8, mix: [real]}
sweep:
  seed: [0, 1, 2]

scales:
  detection:
    train: {model: centres-dinov2-s}
    runs:
      crf: null
      few-labels: {train: {crf: false}}
