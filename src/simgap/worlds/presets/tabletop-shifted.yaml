# The stand-in for photos of your parts: harsher light and a worse camera.
world: tabletop

light:
  lamp_strength: {loguniform: [8, 20]}
  lamp_elevation: {uniform: [10, 25]}

sensor:
  exposure: {uniform: [-2.4, -1.2]}
  warmth: {uniform: [0.2, 0.45]}
  blur: {uniform: [1.0, 1.6]}
  shot_noise: {loguniform: [0.0008, 0.002]}
  jpeg_quality: {uniform: [25, 50]}
