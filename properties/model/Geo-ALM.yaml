class: recbole_poi.models.general.geo_alm:GeoALM
summary: geographical adversarial learning (Liu et al. 2019)

embedding_size: 64
init_std: 0.01
region_km: 0.3
neighbours: 10
geo_weight: 0.001
geo_samples: 256
temperature: 3

learning_rate: 0.01
weight_decay: 0.00005
train_batch_size: 256  # users
epochs: 500
eval_step: 5
stopping_step: 3

search_space:
  learning_rate: {low: 0.003, high: 0.05, log: true}
  weight_decay: {low: 0.000001, high: 0.001, log: true}
  embedding_size: [16, 64, 128]
  region_km: [0.3, 1.0, 2.0]
  temperature: [1.0, 3.0, 10.0]
