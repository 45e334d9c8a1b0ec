class: recbole_poi.models.counting:OwnVisits
summary: the user's own past visits, by count
