# A street seen through a dashboard camera. Lengths are metres and angles degrees.
# Every value is a prior: a constant, {uniform: [a, b]}, {loguniform: [a, b]},
# {normal: [mean, sd]} (cut at three deviations) or {choice: {value: weight}}.

camera:
  height: {uniform: [1.1, 1.7]}
  fov: {uniform: [48, 80]}            # horizontal
  yaw: {normal: [0, 7]}               # from the lane's direction; positive is left
  turn: {choice: {0: 14, 35: 1, -35: 1}}  # added to the yaw, as when turning off
  pitch: {normal: [0.5, 3]}
  roll: {normal: [0, 1.2]}
  drift: {normal: [0, 0.35]}          # from the lane's centre

light:
  time: {choice: {day: 17, dusk: 2, night: 1}}
  sun_elevation: {uniform: [8, 62]}
  sun_azimuth: {uniform: [0, 360]}    # anticlockwise from straight ahead
  sun_strength: {loguniform: [3, 11]} # irradiance, where the sky's radiance is about 1
  cloud_cover: {uniform: [0, 1]}
  cloud_contrast: {uniform: [0.1, 1]}
  sky_blueness: {uniform: [0, 1]}
  visibility: {choice: {150: 0.5, 600: 1, 3000: 4, 10000: 8, 40000: 7}}  # under 1000 is fog

road:
  district: {choice: {centre: 5, suburb: 4, country: 1}}
  traffic_side: {choice: [left, right]}
  lanes: {choice: {1: 1, 2: 7, 3: 2, 4: 1}}
  lane_width: {uniform: [2.8, 3.8]}
  curvature: {normal: [0, 0.005]}     # 1 / radius; positive bends left
  length: {uniform: [70, 190]}        # to where it ends at a junction
  kerb_height: {uniform: [0.06, 0.15]}
  albedo: {loguniform: [0.06, 0.2]}
  roughness: {choice: {0.1: 1, 0.25: 2, 0.4: 4, 0.6: 5}}  # low is wet
  marking_albedo: {uniform: [0.3, 0.75]}
  extra_markings: {uniform: [0, 7]}   # how many crossings, arrows, hatchings and covers

labels:
  # People outline a tree's crown where a renderer sees each gap in it. Gaps narrower than this
  # share of the image's width are labelled as vegetation; 0 follows the geometry.
  crown_gap: 0.012
  boxes: visible    # or full: with the hidden parts too, as driving datasets draw them
  min_visible: 0    # an object of which a smaller share shows gets no box

sensor:
  metering: 0.85

# Each side of the road is a row of blocks, and each block draws these.
blocks:
  length: {uniform: [25, 90]}
  use_in_centre: {choice: {terrace: 14, gardens: 1, park: 1.5, car_park: 1}}
  use_in_suburb: {choice: {terrace: 3, gardens: 8, park: 3, car_park: 2}}
  use_in_country: {choice: {gardens: 1, park: 5}}  # there, pavements are grass verges
  pavement_width: {loguniform: [1.4, 5.5]}
  pavement_albedo: {loguniform: [0.09, 0.3]}
  paving: {choice: {paving: 3, asphalt: 2}}
  parking_width: {choice: {0: 5, 2.1: 2}}
  side_street: {choice: {0: 3, 7: 2, 12: 1}}  # the width of the gap after the block
  setback: {uniform: [3, 12]}         # of houses behind their gardens
  terrace_gap: {loguniform: [0.05, 1.5]}
  garden_gap: {uniform: [0.5, 8]}
  boundary: {choice: {hedge: 3, wall: 2, railing: 2, none: 2}}

# An object's size, given its kind. Length lies along its heading.
marks:
  car: {length: {normal: [4.25, 0.3]}, breadth: {normal: [2.0, 0.06]}, height: {normal: [1.52, 0.09]}}
  van: {length: {normal: [5.1, 0.3]}, breadth: {normal: [2.2, 0.05]}, height: {uniform: [1.9, 2.6]}}
  bus: {length: {normal: [11, 0.5]}, breadth: 2.7, height: {choice: {3.1: 2, 4.3: 1}}}
  lorry: {length: {uniform: [6, 9]}, breadth: 2.55, height: {uniform: [2.9, 3.6]}}
  person: {length: 0.7, breadth: 0.6, height: {normal: [1.7, 0.09]}}
  building: {length: {loguniform: [6, 24]}, breadth: {uniform: [9, 14]}, height: {loguniform: [6, 19]}}
  wall: {length: 5, breadth: 0.45, height: {uniform: [0.9, 2.4]}}
  leafy_tree: {length: {uniform: [6, 12]}, breadth: {uniform: [6, 12]}, height: {uniform: [7, 15]}}
  bare_tree: {length: {uniform: [7, 14]}, breadth: {uniform: [7, 14]}, height: {uniform: [8, 17]}}
  conifer: {length: {uniform: [4, 7]}, breadth: {uniform: [4, 7]}, height: {uniform: [6, 16]}}
  bush: {length: {uniform: [1.8, 5]}, breadth: {uniform: [1.8, 4]}, height: {uniform: [1, 4]}}
  hedge: {length: 5, breadth: {uniform: [0.8, 1.2]}, height: {uniform: [0.9, 2.6]}}
  lamp_post: {length: 0.25, breadth: 0.25, height: {uniform: [5, 10]}}
  sign: {length: 0.3, breadth: 0.3, height: {uniform: [2.4, 3.8]}}
  bollard: {length: 0.5, breadth: 0.5, height: {uniform: [0.8, 1.1]}}
  railing: {length: 5, breadth: 0.06, height: {uniform: [0.9, 1.8]}}

# Point processes, sampled in this order, each given those before it.
#   density    objects per 100 m of the place, before overlaps are forbidden
#   reach      how far ahead of the camera they may stand
#   heading    from the direction of the place
#   alignment  the Gibbs energy of two neighbours of one kind at right angles
#   company    the chance that one has another at its side
# Set a population to null to leave it out.
populations:
  traffic:
    place: lane
    kind: {choice: {car: 16, van: 2.5, bus: 1, lorry: 0.7}}
    density: {loguniform: [0.8, 6]}
    heading: {normal: [0, 2]}
    alignment: 20
  turning:
    place: side_street
    kind: {choice: {car: 8, van: 1}}
    density: {uniform: [0, 14]}
    heading: {normal: [0, 10]}
  parked:
    place: parking
    kind: {choice: {car: 8, van: 1}}
    density: {uniform: [6, 30]}
    heading: {normal: [0, 2]}
    alignment: 20
  car_park:
    place: car_park
    kind: {choice: {car: 10, van: 1}}
    density: {uniform: [8, 35]}
    reach: 70
    heading: {normal: [0, 3]}
    alignment: 20
  street_trees:
    place: kerb
    kind: {choice: [leafy_tree, bare_tree]}
    density: {choice: {0: 6, 2: 2, 7: 1}}
    heading: {uniform: [0, 360]}
  furniture:
    place: kerb
    kind: {choice: {lamp_post: 3, sign: 3, bollard: 3}}
    density: {uniform: [3, 12]}
    reach: 80
    heading: {normal: [0, 8]}
  walkers:
    place: pavement
    kind: person
    density: {loguniform: [2.5, 22]}
    company: 0.3
    reach: 55
    heading: {choice: {0: 4, 180: 4, 20: 1, 160: 1, 90: 1, 270: 1}}
    alignment: 1
  crossing:
    place: lane
    kind: person
    density: {choice: {0: 3, 2: 2, 7: 1}}
    reach: 35
    heading: {uniform: [0, 360]}
  garden_plants:
    place: garden
    kind: {choice: {bush: 5, leafy_tree: 2, bare_tree: 2, conifer: 1}}
    density: {uniform: [4, 20]}
    heading: {uniform: [0, 360]}
  park_plants:
    place: park
    kind: {choice: {bush: 4, leafy_tree: 3, bare_tree: 4, conifer: 1}}
    density: {uniform: [12, 40]}
    heading: {uniform: [0, 360]}
  far_buildings:
    place: distance
    kind: building
    density: {uniform: [1, 7]}
    heading: {choice: [0, 10, 90, 270]}
  far_trees:
    place: distance
    kind: {choice: {leafy_tree: 3, bare_tree: 3, conifer: 1}}
    density: {uniform: [2, 10]}
    heading: {uniform: [0, 360]}
