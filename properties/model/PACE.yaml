class: recbole_poi.models.general.pace:PACE
summary: preference network with context embeddings (Yang et al. 2017)

embedding_size: 16
init_std: 0.01
mlp_hidden_size: [128]
neighbours: 50
context_weight: 0.3
context_negatives: 5

learning_rate: 0.01
weight_decay: 0.000003
train_neg_sample_args: {distribution: uniform, sample_num: 5}
train_batch_size: 4096
epochs: 100
eval_step: 2
stopping_step: 4

search_space:
  learning_rate: {low: 0.001, high: 0.02, log: true}
  weight_decay: {low: 0.000001, high: 0.0001, log: true}
  context_weight: [0.01, 0.1, 0.3, 1.0]
