embedding_size: 16
train_batch_size: 8
learning_rate: 0.2
alpha: 0.5
neighbours: 10
