class: recbole_poi.models.sequential.prme:PRME
summary: personalised ranking metric embedding (Feng et al. 2015)

embedding_size: 60
init_std: 0.1
alpha: 0.5
recent_hours: 6
recent_in: [future, new, next]
distance_exponent: 0
reg_weight: 0.02

learning_rate: 0.02
epochs: 100
eval_step: 3
stopping_step: 2
MAX_ITEM_LIST_LENGTH: 1

search_space:
  learning_rate: {low: 0.002, high: 0.05, log: true}
  reg_weight: {low: 0.0001, high: 0.03, log: true}
  alpha: {low: 0.1, high: 0.9}
  embedding_size: [32, 60, 128]
