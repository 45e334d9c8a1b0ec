embedding_size: 16
hidden_size: 8
poi_head_size: 16
location_head_size: 8
discriminator_head_size: 8
learning_rate: 1.0
epochs: 20
eval_step: 10
