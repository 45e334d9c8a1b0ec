class: recbole_poi.models.general.geoie:GeoIE
summary: POI-specific geographical influence (Wang et al. 2018)

embedding_size: 64
init_std: 0.1
history_size: 100
initial_a: 0.1
initial_b: -0.2
count_scale: 1.0
negative_ratio: 5
negative_draws: 40

learning_rate: 0.02
weight_decay: 0.00001
train_batch_size: 128  # users
epochs: 100
eval_step: 3
stopping_step: 2

search_space:
  learning_rate: {low: 0.003, high: 0.05, log: true}
  weight_decay: {low: 0.000001, high: 0.001, log: true}
  embedding_size: [32, 64, 128]
  count_scale: [1.0, 10000000000.0]
