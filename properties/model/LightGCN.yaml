class: recbole_poi.models.stock:LightGCN
