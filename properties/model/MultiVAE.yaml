# RecBole's model, with these changes to its defaults, chosen on validation.
train_batch_size: 256
eval_step: 5
stopping_step: 2

search_space:
  learning_rate: {low: 0.0003, high: 0.005, log: true}
  dropout_prob: {low: 0.1, high: 0.8}
