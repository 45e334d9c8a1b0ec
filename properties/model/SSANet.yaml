class: recbole_poi.models.general.ssanet:SSANet
summary: self-attention over visited POIs, with ancillary information
approximation: true

embedding_size: 200
bottleneck_size: 50
dropout_prob: 0.6
max_pois: 100
n_heads: 4
neighbours: 50
sigma_km: 0.5
count_softmax: log
hide: 0.5
confidence_scale: 0.7
balance_above: 1000
averaging: 0.98
sample_above: 20000
sampled_pois: 1024

use_kernel: true
use_counts: true
use_ratings: true
weighted_loss: true
use_skip: true
self_kernel: true
prior_bias: true

learner: sparse_adam            # Adam, which above sample_above touches only the rows that a step scores
learning_rate: 0.005
weight_decay: 0.005
train_batch_size: 128
train_neg_sample_args: null
epochs: 100
eval_step: 4
stopping_step: 3

search_space:
  learning_rate: {low: 0.0005, high: 0.01, log: true}
  weight_decay: {low: 0.0001, high: 0.03, log: true}
  dropout_prob: {low: 0.2, high: 0.8}
  hide: {low: 0.1, high: 0.7}
  sigma_km: [0.25, 0.5, 1.0, 2.0]
