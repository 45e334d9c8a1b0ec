class: recbole_poi.models.habitrank:HabitRank
summary: ranks habits and likely discoveries by counts from the history and the crowd

visited_candidates: 100
new_candidates: 150
hidden_size: 64
max_train_queries: 100000
passes: null           # over the training queries; null takes `epochs`
without_features: []   # of visits, recency, own_moves, hours, context, category, geography, surroundings,
                       # popularity, similar_users, crowd_moves and friends

epochs: null           # null means 3, or up to 8 on little data
learner: adamw
learning_rate: 0.01
train_batch_size: 128  # queries
weight_decay: 0.1

search_space:
  learning_rate: {low: 0.002, high: 0.03, log: true}
  weight_decay: {low: 0.01, high: 1.0, log: true}
  hidden_size: [32, 64, 128]
  passes: [2, 3, 5]
