# Your own parts among distractors; give their folder as assets.meshes, or with --meshes.
# Lengths are metres and angles degrees.

camera:
  fov: {uniform: [35, 65]}
  pitch: {uniform: [-60, 5]}
  roll: {normal: [0, 6]}

parts:
  count: {uniform: [1, 5]}

# Drawn for each part.
pose:
  size: {loguniform: [0.12, 0.6]}   # its diagonal, as a share of the frame's shorter side
  range: 0                          # from the camera; above zero, it overrides the size
  yaw: {uniform: [0, 360]}
  pitch: {uniform: [-90, 90]}
  roll: {uniform: [-180, 180]}

# For a part whose file gives it no material, as STL never does.
finish:
  kind: {choice: [metal, plastic, paint]}
  roughness: {uniform: [0.12, 0.5]}
  wear: {choice: {0: 1, 1: 1}}      # the chance of stains and scratches

surroundings:
  floor: {choice: {0: 1, 1: 5}}     # the chance of a floor; without one, the sky is all round
  distractors: {uniform: [3, 14]}
  distractor_size: {loguniform: [0.08, 0.6]}

light:
  time: day
  sun_elevation: {uniform: [15, 85]}
  sun_azimuth: {uniform: [0, 360]}
  sun_strength: {loguniform: [1, 8]}
  cloud_cover: {uniform: [0, 1]}
  cloud_contrast: {uniform: [0.1, 1]}
  sky_blueness: {uniform: [0, 0.7]}
  visibility: 1000000
