# RecBole's model. Its reg_weight of 250 held up on validation.
search_space:
  reg_weight: {low: 10, high: 3000, log: true}
