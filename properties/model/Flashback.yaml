class: recbole_poi.models.sequential.flashback:Flashback
summary: RNN that looks back at states near in place and time (Yang et al. 2020)

embedding_size: 32
init_std: 0.1
cell: rnn
lambda_t: 0.1
lambda_s: 1000
dropout_prob: 0.5
sample_above: 3000
sampled_pois: 1024

learning_rate: 0.02
weight_decay: 0.00001
train_batch_size: 32  # users
epochs: 10
eval_step: 2
stopping_step: 2
MAX_ITEM_LIST_LENGTH: 20

search_space:
  learning_rate: {low: 0.003, high: 0.03, log: true}
  dropout_prob: {low: 0.0, high: 0.6}
  embedding_size: [10, 32, 64]
  lambda_s: [10, 100, 1000]
