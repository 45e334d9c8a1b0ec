embedding_size: 8
inner_size: 16
n_layers: 1
tile_zoom: 12
tile_ngram: 3
tile_layers: 1
lr_schedule: null
train_batch_size: 8
