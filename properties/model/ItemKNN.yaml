class: recbole_poi.models.stock:ItemKNN
