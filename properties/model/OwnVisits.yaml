class: recbole_poi.models.general.counting:OwnVisits
summary: the user's own past visits, by count
