class: recbole_poi.models.sequential.stan:STAN
summary: spatio-temporal attention network (Luo et al. 2021)

# The width and the length of history are the paper's.
embedding_size: 50
init_std: 0.2
dropout_prob: 0.6
negative_draws: 200

learning_rate: 0.001
lr_schedule: {factor: 0.2, patience: 3}
weight_decay: 0.00001
train_batch_size: 16  # chunks
epochs: 100
stopping_step: 7
MAX_ITEM_LIST_LENGTH: 100

search_space:
  learning_rate: {low: 0.0005, high: 0.01, log: true}
  weight_decay: {low: 0.000001, high: 0.0003, log: true}
  dropout_prob: {low: 0.2, high: 0.7}
  negative_draws: [50, 200, 1000]
