# RecBole's model, with these changes to its defaults, chosen on validation.
shrink: 50.0

search_space:
  k: [20, 50, 100, 500]
  shrink: [0.0, 10.0, 50.0, 500.0]
