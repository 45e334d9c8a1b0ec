class: recbole_poi.models.counting:Visitors
summary: POIs by their distinct training visitors
