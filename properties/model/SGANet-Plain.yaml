variant_of: SGANet
summary: SGANet without our additions to the paper

hide: 0.0
forecast: 0.0
use_pull: false
use_skip: false
self_kernel: false
prior_bias: false
sigma_km: 10.0
