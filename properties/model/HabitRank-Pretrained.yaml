class: recbole_poi.models.habitrank:HabitRankPretrained
summary: HabitRank with weights from other cities; fits nothing

pretrained_weights: null  # a file from pretraining/, in place of the shipped one
visited_candidates: 100
new_candidates: 150
without_features: []
