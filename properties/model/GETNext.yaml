class: recbole_poi.models.sequential.getnext:GETNext
summary: Transformer over a graph of everybody's steps (Yang et al. 2022)

step_hours: 24
graph_hidden_sizes: [32, 64]
embedding_size: 48  # the authors' code has 128
context_size: 8  # the authors' code has 32
attention_size: 128
init_std: 0.1
n_layers: 2
n_heads: 2
inner_size: 128  # the authors' code has 1024
dropout_prob: 0.1
time_weight: 1  # the authors' code has 10
sample_above: 3000
sampled_pois: 1024

learning_rate: 0.002
weight_decay: 0.00001
train_batch_size: 16  # users
epochs: 8
eval_step: 2
stopping_step: 1
MAX_ITEM_LIST_LENGTH: 10

search_space:
  learning_rate: {low: 0.001, high: 0.01, log: true}
  weight_decay: {low: 0.000001, high: 0.001, log: true}
  dropout_prob: {low: 0.0, high: 0.4}
  embedding_size: [48, 128]
