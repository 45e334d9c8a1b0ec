embedding_size: 16
hidden_size: 16
bottleneck_size: 16
dropout_prob: 0.1
neighbours: 10
train_batch_size: 24
eval_step: 3
