class: recbole_poi.models.sequential.poi2vec:POI2Vec
summary: POI embeddings with a geographical hierarchical softmax (Feng et al. 2017)

embedding_size: 64
init_std: 0.1
theta: 0.1
recent_hours: 6
recent_in: [new, next]
sample_above: 3000
sampled_pois: 1024

learning_rate: 0.03
weight_decay: 0.00001
train_batch_size: 8192
epochs: 100
eval_step: 3
stopping_step: 2
MAX_ITEM_LIST_LENGTH: 32

search_space:
  learning_rate: {low: 0.005, high: 0.05, log: true}
  weight_decay: {low: 0.000001, high: 0.0001, log: true}
  embedding_size: [64, 128, 200]
  theta: [0.01, 0.1]
