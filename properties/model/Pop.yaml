class: recbole_poi.models.stock:Pop
