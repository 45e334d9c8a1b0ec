variant_of: SAE-NAD
summary: SAE-NAD trained by its authors' recipe

neighbours: 100
sigma_km: 10.0                  # their exp(-60 degrees^2)
hide: 0.0
confidence_scale: 2.0
averaging: 0.0
self_kernel: false
prior_bias: false

learning_rate: 0.001
weight_decay: 0.001
train_batch_size: 256
epochs: 60
eval_step: 5
stopping_step: 0
