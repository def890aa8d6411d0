# The stand-in for real photos: another town, light and camera than `street` trains on.
world: street

camera:
  height: {uniform: [1.8, 2.3]}
  fov: {uniform: [82, 95]}
  pitch: {normal: [-4, 2]}

light:
  time: day
  sun_elevation: {uniform: [2, 8]}
  visibility: {loguniform: [250, 900]}

road:
  district: {choice: {centre: 1, suburb: 3, country: 1}}
  roughness: {uniform: [0.06, 0.2]}
  albedo: {loguniform: [0.035, 0.06]}

blocks:
  pavement_albedo: {loguniform: [0.05, 0.09]}

marks:
  building: {height: {loguniform: [12, 28]}}

sensor:
  exposure: {uniform: [-2.6, -1.4]}
  warmth: {uniform: [0.25, 0.45]}
  blur: {uniform: [1.0, 1.6]}
  shot_noise: {loguniform: [0.0008, 0.002]}
  jpeg_quality: {uniform: [25, 50]}
