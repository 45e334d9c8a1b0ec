neighbours: 5
context_weight: 0.01
