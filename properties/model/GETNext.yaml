class: recbole_poi.models.sequential.getnext:GETNext
summary: Transformer over a graph of everybody's steps (Yang et al. 2022)

# Sizes and rates are those of the authors' code.
step_hours: 24
graph_hidden_sizes: [32, 64]
embedding_size: 128
context_size: 32
attention_size: 128
init_std: 1.0
n_layers: 2
n_heads: 2
inner_size: 1024
dropout_prob: 0.3
time_weight: 10
leave_step_out: true  # ours
sample_above: 20000
sampled_pois: 1024

learning_rate: 0.001
lr_schedule: {factor: 0.1, patience: 3}
weight_decay: 0.0005
train_batch_size: 20  # chunks
epochs: 200
stopping_step: 7
MAX_ITEM_LIST_LENGTH: 20

search_space:
  learning_rate: {low: 0.0005, high: 0.005, log: true}
  weight_decay: {low: 0.00001, high: 0.001, log: true}
  dropout_prob: {low: 0.0, high: 0.4}
  time_weight: [1, 10]
