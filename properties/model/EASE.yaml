class: recbole_poi.models.stock:EASE
