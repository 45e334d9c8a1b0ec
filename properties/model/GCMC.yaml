class: recbole_poi.models.stock:GCMC
