embedding_size: 8
reg_weight: 10.0
