class: recbole_poi.models.stan:STAN
summary: spatio-temporal attention network (Luo et al. 2021)

embedding_size: 50
init_std: 0.1
dropout_prob: 0.2
negative_draws: 100

learning_rate: 0.01
weight_decay: 0.00001
train_batch_size: 32  # users
epochs: 12
eval_step: 3
stopping_step: 2
MAX_ITEM_LIST_LENGTH: 30

search_space:
  learning_rate: {low: 0.002, high: 0.03, log: true}
  dropout_prob: {low: 0.0, high: 0.6}
  negative_draws: [10, 100, 300]
  MAX_ITEM_LIST_LENGTH: [20, 50, 100]
