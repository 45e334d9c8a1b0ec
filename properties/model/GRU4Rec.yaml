class: recbole_poi.models.stock_sequential:GRU4Rec
