embedding_size: 16
train_batch_size: 8
