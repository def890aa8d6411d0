# The stand-in for real refuelling photos: other light, paint and camera than `refuelling` has.
world: refuelling

drogue:
  canopy_albedo: {uniform: [0.08, 0.25]}

tanker:
  albedo: {uniform: [0.04, 0.12]}

light:
  sun_elevation: {uniform: [1, 12]}
  cloud_cover: {uniform: [0.4, 1]}
  visibility: {loguniform: [3000, 20000]}

sensor:
  exposure: {uniform: [-1.5, -0.3]}
  warmth: {uniform: [0.15, 0.4]}
  blur: {uniform: [0.8, 1.4]}
  shot_noise: {loguniform: [0.0008, 0.003]}
  jpeg_quality: {uniform: [25, 55]}
