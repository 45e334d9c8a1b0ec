class: recbole_poi.models.stock:ENMF
