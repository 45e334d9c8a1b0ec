# docs/scenarios.md explains each key.
description: Where to go now, close to you
extends: discover

task: next
new_only: false
within_km: 5
open_at: now

quarter_at_km: 0.5
variety: 0.5
chain_weight: 0.4
seen_sinks_by: 0
young_one_in: 0
by_hour: true
rest_hours: 6
