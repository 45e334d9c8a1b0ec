class: recbole_poi.models.stock:NGCF
