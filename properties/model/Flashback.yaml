class: recbole_poi.models.sequential.flashback:Flashback
summary: RNN that looks back at states near in place and time (Yang et al. 2020)

# Sizes and rates are those of the authors' code for Foursquare.
embedding_size: 10
init_std: 1.0
cell: rnn
lambda_t: 0.1
lambda_s: 100
dropout_prob: 0.0
sample_above: 20000
sampled_pois: 1024

learning_rate: 0.01
lr_schedule: {factor: 0.2, patience: 3}
weight_decay: 0.0
train_batch_size: 64  # chunks
epochs: 100
stopping_step: 7
MAX_ITEM_LIST_LENGTH: 20

search_space:
  learning_rate: {low: 0.003, high: 0.03, log: true}
  weight_decay: {low: 0.000001, high: 0.0001, log: true}
  dropout_prob: {low: 0.0, high: 0.6}
  embedding_size: [10, 32, 64]
  lambda_s: [10, 100, 1000]
