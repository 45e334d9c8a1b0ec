# RecBole's model, with these changes to its defaults, chosen on validation.
n_layers: 1
learning_rate: 0.003
train_batch_size: 512
epochs: 30
stopping_step: 2

search_space:
  learning_rate: {low: 0.0005, high: 0.02, log: true}
  MAX_ITEM_LIST_LENGTH: [10, 20, 50]
  hidden_size: [32, 64, 128]
  n_layers: [1, 2]
