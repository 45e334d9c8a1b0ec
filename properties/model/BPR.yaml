# RecBole's model, with these changes to its defaults, chosen on validation.
learning_rate: 0.005
weight_decay: 3.0e-5
eval_step: 3
stopping_step: 3

search_space:
  learning_rate: {low: 0.0005, high: 0.02, log: true}
  weight_decay: [0.0, 1.0e-5, 3.0e-5, 1.0e-4]
  embedding_size: [32, 64, 128]
