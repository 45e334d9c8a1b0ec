class: recbole_poi.models.general.wrmf:WRMF
summary: weighted matrix factorisation, with the query's history folded in (Hu et al. 2008)

embedding_size: 128
reg_weight: 60.0
confidence: log
alpha: 10.0
epsilon: 1.0

train_neg_sample_args: null
epochs: 60
loss_tolerance: 0.00001
eval_step: 3
stopping_step: 2

search_space:
  embedding_size: [16, 32, 64, 128]
  reg_weight: {low: 10.0, high: 300.0, log: true}
  alpha: {low: 1.0, high: 40.0, log: true}
