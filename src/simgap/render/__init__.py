"""From a `Scene` to an image and its labels: one kernel, three engines, and a sensor."""
