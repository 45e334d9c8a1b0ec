class: recbole_poi.models.stock:MultiDAE
