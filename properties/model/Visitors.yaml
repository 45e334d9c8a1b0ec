class: recbole_poi.models.general.counting:Visitors
summary: POIs by their distinct training visitors
