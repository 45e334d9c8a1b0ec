# docs/scenarios.md explains each key.
description: Places that you haven't tried

task: new
new_only: true
within_km: 25
max_per_name: 1

groups: [food, drinks, culture, outdoors, sport, shopping]
quarter_at_km: 2
variety: 1
chain_weight: 0.25
seen_sinks_by: 50
young_one_in: 10

# People go to these often, but hardly want to be told of another. Model-labelled, as the groups are.
weights:
  ungrouped: 0.3
  shopping: 0.5
  sport: 0.6
  Bookstore: 2
  Flea Market: 2
  Farmers Market: 2
  fast food: 0.3
  stadium: 0.5
  gym: 0.2
  fitness: 0.2
  grocery: 0.2
  supermarket: 0.2
  convenience: 0.2
  Food & Drink Shop: 0.3
  bodega: 0.4
  hardware: 0.2
  electronics: 0.4
  mobile phone: 0.2
  office supplies: 0.2
  pet: 0.3
  dealership: 0.2
  cafeteria: 0.2
  college: 0.2
  convention: 0.3
  conference: 0.3
  strip club: 0.05
