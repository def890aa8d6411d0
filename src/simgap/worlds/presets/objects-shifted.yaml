# The stand-in for photos of your parts: more clutter, other light and a worse camera.
world: objects

surroundings:
  distractors: {uniform: [15, 30]}

light:
  sun_elevation: {uniform: [3, 15]}

sensor:
  exposure: {uniform: [-2.2, -0.8]}
  warmth: {uniform: [0.2, 0.45]}
  blur: {uniform: [1.0, 1.6]}
  shot_noise: {loguniform: [0.0008, 0.002]}
  jpeg_quality: {uniform: [25, 50]}
