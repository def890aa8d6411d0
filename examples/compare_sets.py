"""Ask how two sets of images differ. A blurred render stands in for the photos here."""

import simgap

options = {"engine": "lambert", "size": "128x96"}
sim = simgap.render("street", 12, "sim", **options)
real = simgap.render("street", 12, "real", seed=1, set={"sensor.blur": 2.5}, **options)
for finding in simgap.compare(sim, real, "comparison", weights="none").findings:
    print(f"{finding.cause}: {finding.text}")
