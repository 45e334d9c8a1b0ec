class: recbole_poi.models.sequential.apoir:APOIR
summary: adversarial recommender with a geographical and social reward (Zhou et al. 2019)
approximation: true

embedding_size: 64
init_std: 0.01
dropout_prob: 0.5
draws: 5
learn_revisits: false
pretrain_epochs: 10
likelihood_weight: 10.0
sample_above: 3000
sampled_pois: 1024

learning_rate: 0.005
weight_decay: 0.0005
train_batch_size: 32  # users
epochs: 100
stopping_step: 8
MAX_ITEM_LIST_LENGTH: 20

search_space:
  learning_rate: {low: 0.002, high: 0.03, log: true}
  weight_decay: {low: 0.00001, high: 0.001, log: true}
  likelihood_weight: [0.0, 1.0, 10.0]
  embedding_size: [32, 64]
