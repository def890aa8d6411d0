# Render more or label more: the real score by the number of real labels, with sim data and without.
world: street
classes: street7
question: labels
train_on_real: false
folds: auto
frames: {train: 400, test: 40}
size: 480x360
train: {steps: 400}  # the same for every run
budgets: [4, 10, 10%]
runs:
  sim: {spp: 8}
  alone: {spp: 8, mix: [real]}
  mixed: {spp: 8, mix: {sim: 1, real: 1}}
  fine-tuned: {spp: 8, mix: [real], pretrain: 0.5}
  all-real: {spp: 8, mix: [real], real_frames: 100%}
sweep:
  seed: [0, 1, 2]

scales:
  paper:
    frames: {train: 5000, test: 500}
    train: {steps: 5000}
    budgets: [4, 10, 10%, 30%]
