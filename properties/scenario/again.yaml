# docs/scenarios.md explains each key.
description: Your favourites and saved places

task: future
within_km: 100
max_per_name: 2

groups: [food, drinks, culture, outdoors, sport, shopping]
source: favourites
quarter_at_km: 5
weights:
  strip club: 0.001
