class: recbole_poi.models.general.rank_geofm:RankGeoFM
summary: ranking-based geographical factorisation (Li et al. 2015)

embedding_size: 100
init_std: 0.01
margin: 0.3
max_norm: 0.9
alpha: 1.0
neighbours: 300
negative_draws: 50

learner: sgd
learning_rate: 0.005
train_batch_size: 256  # users
epochs: 300
eval_step: 5
stopping_step: 4

search_space:
  learning_rate: {low: 0.001, high: 0.01, log: true}
  max_norm: {low: 0.4, high: 1.5}
  alpha: {low: 0.1, high: 1.0}
  neighbours: [10, 50, 300]
