variant_of: SGANet
summary: SGANet trained only to reconstruct, its windows reaching the output through the bottleneck alone

forecast: 0.0
use_pull: false
