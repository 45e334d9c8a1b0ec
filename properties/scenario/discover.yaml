# docs/scenarios.md explains each key.
description: Places that you haven't tried

task: new
new_only: true
within_km: 25
max_per_name: 1

groups: [food, drinks, culture, outdoors, sport, shopping]
quarter_at_km: 2
variety: 1
chain_weight: 0.15
seen_sinks_by: 50
young_one_in: 10

# People go to these often, but hardly want to be told of another. Model-labelled, as the groups are.
weights:
  ungrouped: 0.15
  shopping: 0.4
  sport: 0.6
  Bookstore: 2.5
  Flea Market: 2.5
  Farmers Market: 2.5
  fast food: 0.1
  stadium: 0.5
  casino: 0.1
  gym: 0.03
  fitness: 0.03
  grocery: 0.03
  supermarket: 0.03
  convenience: 0.03
  Food & Drink Shop: 0.1
  bodega: 0.4
  hardware: 0.03
  electronics: 0.2
  department store: 0.4
  furniture: 0.4
  liquor: 0.2
  mobile phone: 0.03
  office supplies: 0.03
  pet: 0.1
  dealership: 0.03
  cafeteria: 0.03
  college: 0.03
  convention: 0.1
  conference: 0.1
  strip club: 0.001
