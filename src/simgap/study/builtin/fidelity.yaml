# What render quality buys on real photos (Veeravasarapu et al.), for a CNN and the frozen default.
world: street
classes: street7
question: fidelity
train_on_real: false
datasets:
  other-sim: {world: street-uniform}
runs:
  lambert: {engine: lambert}
  highlights: {engine: lambert, highlights: true}
  raytrace: {engine: raytrace}
  pathtrace10: {spp: 10}
  pathtrace40: {spp: 40}
  pathtrace70: {spp: 70}
  pathtrace100: {spp: 100}
  pathtrace130: {spp: 130}
  no-sensor:  # exposed and white-balanced, but with no flaw of a lens, a chip or a codec
    spp: 40
    world:
      sensor:
        {blur: 0, motion_blur: 0, chromatic_aberration: 0, vignetting: 0, shot_noise: 0,
         read_noise: 0, sharpening: 0, jpeg_quality: 100}
  # The paper's Table 2. A run whose real set was not given is left out.
  real-only: {spp: 40, mix: [real]}
  two-real: {spp: 40, mix: [real, real2]}
  some-real: {spp: 40, mix: {sim: 1, real: 1}, real_frames: 10%}
  two-sim: {spp: 40, mix: [sim, other-sim]}

scales:
  small:
    frames: {train: 190, test: 30}
    size: 240x180
    models:
      cnn:
        {model: deeplab-resnet18, width: 256, image_size: 240, random_crop: 160, batch: 4,
         steps: 200, augmentation: mirror, crf: true, crf_images: 12}
      frozen: {model: dinov2-s, max_patches: 221, steps: 300}

  paper:
    frames: {train: 5000, test: 500}
    size: 512x256
    models:
      cnn: {model: deeplab-vgg16, recipe: paper}
      frozen: {model: dinov2-s}
