# RecBole's model, with these changes to its defaults, chosen on validation.
learning_rate: 0.01
train_batch_size: 8192
epochs: 300
eval_step: 5
stopping_step: 2

search_space:
  learning_rate: {low: 0.0005, high: 0.02, log: true}
  n_layers: [1, 2, 3]
  embedding_size: [32, 64, 128]
