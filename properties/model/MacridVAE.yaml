class: recbole_poi.models.stock:MacridVAE
