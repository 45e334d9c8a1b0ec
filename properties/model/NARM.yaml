class: recbole_poi.models.stock_sequential:NARM
