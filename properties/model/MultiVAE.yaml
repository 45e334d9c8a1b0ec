class: recbole_poi.models.stock:MultiVAE
