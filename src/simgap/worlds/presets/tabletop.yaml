# Your own parts, indoors, at their true relative sizes; give their folder with --meshes.
# Lengths are metres and angles degrees.

camera:
  fov: {uniform: [35, 70]}
  elevation: {uniform: [15, 90]}         # of the camera, seen from the parts; 90 looks straight down
  roll: {normal: [0, 10]}
  range: 0                               # to the middle of the view; 0 takes it from part_size
  part_size: {loguniform: [0.16, 0.55]}  # one part's diagonal, as a share of the frame's shorter side

parts:
  arrangement: {choice: {scattered: 15, pile: 1, bin: 2, held: 2}}
  count: {uniform: [6, 24]}              # fewer where they do not fit in the view
  upright: 0.5                           # the chance that a part stands as modelled, if it can

# By part, or for `all`: words such as "matte black plastic", "brushed steel" or "#1e50a0 paint".
# A part with no finish here or in its file gets a new one each time.
finishes: {}

surroundings:
  support: {choice: {table: 5, floor: 4, conveyor: 1}}
  clutter: {uniform: [4, 36]}            # other objects
  sheets: {choice: {0: 3, 3: 2, 10: 2, 30: 3}}  # papers, mats and covers that lie flat
  lookalikes: 0.3                        # the share of the other objects that have a part's colour

light:
  lamp_strength: {loguniform: [0.3, 8]}  # the main lamp's irradiance; the room's is about 3
  lamp_elevation: {uniform: [20, 90]}
  lamp_size: {loguniform: [2, 30]}       # its angular radius, which softens shadows
  unevenness: {uniform: [0.2, 1]}        # of the light from walls, windows and ceiling

sensor:
  exposure: {normal: [-0.3, 0.6]}
  warmth: {normal: [0, 0.1]}
  tint: {normal: [0, 0.04]}
  contrast: {uniform: [0, 0.9]}
  saturation: {uniform: [0.8, 1.4]}
