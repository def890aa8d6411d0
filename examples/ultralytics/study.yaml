# simgap run examples/ultralytics/study.yaml --meshes parts --real photos --allow-commands
task: detect
world: tabletop
frames: {train: 400, val: 20, test: 20}
validate_on: sim
size: 640x480
train_on_real: false
test_on: all
runs:
  yolo:
    spp: 4
    denoise: true
    train:
      epochs: 50
      trainer:
        command: ["{python}", train.py, "{start}", "{epochs}", "{seed}",
                  "{data}", "{images}", "{predictions}", "{model}"]
        format: yolo                                   # for --task instances, yolo-segment
        options: {python: python, start: yolo11n}      # and yolo11n-seg
