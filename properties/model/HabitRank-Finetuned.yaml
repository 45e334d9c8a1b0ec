class: recbole_poi.models.habitrank:HabitRankFinetuned
summary: HabitRank-Pretrained, then trained further on the data

pretrained_weights: null  # a file from pretraining/, in place of the shipped one
visited_candidates: 100
new_candidates: 150
without_features: []
max_train_queries: 100000
passes: null              # over the training queries; null takes `epochs`

epochs: null              # null means 3
learner: adamw
learning_rate: 0.005
train_batch_size: 128     # queries
weight_decay: 0.1

search_space:
  learning_rate: {low: 0.0003, high: 0.01, log: true}
  passes: [1, 2, 3, 5]
