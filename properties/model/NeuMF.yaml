# RecBole's model, with these changes to its defaults, chosen on validation.
learning_rate: 0.003
eval_step: 3
stopping_step: 2

search_space:
  learning_rate: {low: 0.0005, high: 0.02, log: true}
  weight_decay: [0.0, 1.0e-5, 3.0e-5, 1.0e-4]
  dropout_prob: {low: 0.0, high: 0.5}
