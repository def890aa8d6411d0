# Which detector carries over best from simulation to real images (Rüter et al., 2024).
world: refuelling
train_on_real: false
runs:
  sim: {engine: pathtrace, spp: 8}

scales:
  small:
    frames: {train: 600, val: 60, test: 200}
    size: 160x160
    validate_on: sim
    halving: {rungs: [0.1, 0.3], keep: [0.25, 0.5]}
    train: {steps: 300, batch: 8, width: 96, regions: 64}
    sweep:
      model:
        - fasterrcnn-resnet18
        - fasterrcnn-mobilenetv3_large_100
        - fcos-resnet18
        - fcos-mobilenetv3_large_100
      optimiser: [adam, sgd-momentum]
      learning_rate: [0.001, 0.0001]
      seed: [0]

  paper:
    frames: {train: 10500, val: 1750, test: 5250}
    size: 544x544
    validate_on: real
    train: {recipe: paper}
    sweep:
      model:
        - fasterrcnn-vgg13
        - fasterrcnn-vgg16
        - fasterrcnn-vgg19
        - fasterrcnn-mobilenetv3
        - fasterrcnn-resnet34
        - fasterrcnn-resnet50
        - fasterrcnn-resnet101
        - fasterrcnn-wideresnet50
        - fasterrcnn-resnext50
        - ssd-resnet50
        - retinanet-resnet50
        - fcos-resnet50
      optimiser: [adam, sgd, sgd-momentum]
      learning_rate: [0.01, 0.001, 0.0001, 0.00001]
      seed: [0]
