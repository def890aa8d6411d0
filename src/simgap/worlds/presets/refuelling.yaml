# Air-to-air refuelling, seen from the receiver's probe. Lengths are metres and angles degrees.
# Frames come in approaches, which are clips. All but `sway` is drawn once for an approach.
clip_length: 5

approach:
  first_range: {loguniform: [3, 30]}    # to the drogue
  last_range: {loguniform: [1.5, 4]}
  bearing: {normal: [0, 5]}             # of the drogue from the camera's axis; positive is left
  elevation: {normal: [1, 4]}
  altitude: {uniform: [1500, 7000]}

# Drawn for each frame.
sway:
  bearing: {normal: [0, 2.5]}
  elevation: {normal: [0, 2.5]}
  tilt: {normal: [0, 5]}                # of the drogue
  roll: {normal: [0, 3]}                # of the camera

camera:
  fov: {uniform: [36, 50]}
  yaw: {normal: [0, 6]}                 # from the line of flight
  pitch: {normal: [0, 5]}
  probe_side: {choice: [left, right, below]}
  probe_length: {uniform: [0.8, 1.3]}   # ahead of the camera

drogue:
  width: {uniform: [0.6, 1.2]}
  canopy_albedo: {uniform: [0.25, 0.85]}
  hose_length: {uniform: [15, 28]}
  hose_rise: {uniform: [2, 7]}          # from the drogue up to the tanker

tanker:
  kind: {choice: [jet, propeller]}
  span: {uniform: [36, 60]}
  station: {choice: [centre, left, right]}  # where the hose leaves it
  albedo: {uniform: [0.12, 0.6]}

ground:
  kind: {choice: {fields: 3, broken_cloud: 3, sea: 1}}
  albedo: {uniform: [0.3, 0.9]}

light:
  time: day
  sun_elevation: {uniform: [3, 85]}
  sun_azimuth: {uniform: [0, 360]}
  sun_strength: {loguniform: [3, 11]}
  cloud_cover: {uniform: [0, 0.8]}
  cloud_contrast: {uniform: [0.1, 1]}
  sky_blueness: {uniform: [0.3, 1]}
  visibility: {loguniform: [30000, 200000]}

sensor:
  exposure: {normal: [0.6, 0.45]}
