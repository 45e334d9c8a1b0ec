class: recbole_poi.models.stock:NeuMF
