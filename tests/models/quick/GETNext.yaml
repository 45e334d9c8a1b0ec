embedding_size: 16
context_size: 4
inner_size: 16
n_layers: 1
train_batch_size: 8
learning_rate: 0.01
epochs: 12
weight_decay: 0.00001
