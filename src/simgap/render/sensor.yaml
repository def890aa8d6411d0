# The camera behind every world; a world file changes it under `sensor`. Every value is a prior.
metering: 1                            # 1 exposes each frame by its own light, 0 all alike
exposure: {normal: [-0.15, 0.55]}      # stops over the metered exposure
white_balance: {uniform: [0.2, 0.8]}   # the share of the frame's colour cast that is removed
warmth: {normal: [0, 0.06]}            # stops of red over blue, each way
tint: {normal: [0, 0.03]}              # stops of green
blur: {uniform: [0.3, 0.85]}           # the lens's Gaussian deviation, pixels
motion_blur: {choice: {0: 6, 1.5: 1, 3: 1}}  # the length of a sideways streak, pixels
chromatic_aberration: {uniform: [0, 0.7]}    # red's shift at the corners, pixels; blue opposes it
vignetting: {uniform: [0, 0.35]}       # the share of light lost at the corners
shot_noise: {loguniform: [0.00002, 0.0003]}  # variance per unit of signal, where white is 1
read_noise: {loguniform: [0.0002, 0.002]}    # deviation
contrast: {uniform: [0, 0.55]}         # the weight of an S-shaped tone curve
saturation: {uniform: [0.65, 1.25]}
sharpening: {uniform: [0, 0.9]}
jpeg_quality: {uniform: [65, 98]}      # 100 skips the compression
