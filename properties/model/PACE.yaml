class: recbole_poi.models.general.pace:PACE
summary: preference network with context embeddings (Yang et al. 2017)

embedding_size: 32
init_std: 0.1
mlp_hidden_size: [32, 16]
neighbours: 10
context_weight: 0.01
context_negatives: 5

learning_rate: 0.01
weight_decay: 0.000001
train_neg_sample_args: {distribution: uniform, sample_num: 5}
train_batch_size: 4096
epochs: 20
eval_step: 2
stopping_step: 3

search_space:
  learning_rate: {low: 0.001, high: 0.02, log: true}
  weight_decay: {low: 0.000001, high: 0.0001, log: true}
  context_weight: [0.01, 0.1, 1.0]
