class: recbole_poi.models.sequential.stan:STAN
summary: spatio-temporal attention network (Luo et al. 2021)

embedding_size: 50
init_std: 0.1
dropout_prob: 0.5
negative_draws: 50

learning_rate: 0.01
weight_decay: 0.00005
train_batch_size: 32  # users
epochs: 10
eval_step: 2
stopping_step: 2
MAX_ITEM_LIST_LENGTH: 10

search_space:
  learning_rate: {low: 0.002, high: 0.03, log: true}
  dropout_prob: {low: 0.0, high: 0.6}
  negative_draws: [10, 50, 200]
  MAX_ITEM_LIST_LENGTH: [10, 20, 50]
