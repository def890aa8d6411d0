# The prior of Veeravasarapu et al.: class, position and heading are uniform.
world: street

road:
  district: suburb

blocks:
  use_in_suburb: park
  boundary: none

marks:
  person: {height: {normal: [1.6, 0.1]}}
  car: {height: {normal: [1.7, 0.1]}}

populations:
  traffic: null
  turning: null
  parked: null
  car_park: null
  street_trees: null
  furniture: null
  walkers: null
  crossing: null
  garden_plants: null
  park_plants: null
  far_buildings: null
  far_trees: null
  everything:
    place: anywhere
    kind: {choice: [car, person, building, leafy_tree]}
    density: 130
    heading: {uniform: [0, 360]}
    alignment: 1
