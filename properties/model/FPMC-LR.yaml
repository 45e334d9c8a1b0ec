class: recbole_poi.models.sequential.fpmc_lr:FPMCLR
summary: FPMC within the region of the last check-in (Cheng et al. 2013)

embedding_size: 128
loss_type: BPR
radius_km: 20
negative_draws: 16

learning_rate: 0.005
weight_decay: 0.000003
train_neg_sample_args: null
epochs: 30
eval_step: 3
stopping_step: 2
MAX_ITEM_LIST_LENGTH: 1

search_space:
  learning_rate: {low: 0.002, high: 0.03, log: true}
  weight_decay: {low: 0.000001, high: 0.0001, log: true}
  radius_km: [2, 5, 20, 40]
