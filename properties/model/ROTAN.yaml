class: recbole_poi.models.sequential.rotan:ROTAN
summary: Transformers over check-ins that their times rotate, for a known target time (Feng et al. 2024)

# Sizes and rates are those of the authors' script for New York.
embedding_size: 128
n_layers: 4
n_heads: 2
inner_size: 512
dropout_prob: 0.4
tile_zoom: 25
tile_ngram: 6
tile_layers: 2
tile_dropout_prob: 0.3
hour_share: 0.7
user_share: 0.7
sample_above: 20000
sampled_pois: 1024

learning_rate: 0.001
lr_schedule: {warmup_epochs: 10, factor: 0.2, patience: 3}
weight_decay: 0.0008
train_batch_size: 128  # chunks
epochs: 100
stopping_step: 7
MAX_ITEM_LIST_LENGTH: 20

search_space:
  learning_rate: {low: 0.0005, high: 0.005, log: true}
  weight_decay: {low: 0.00001, high: 0.001, log: true}
  dropout_prob: {low: 0.1, high: 0.5}
  n_layers: [1, 2, 4]
