# No POI filter: a POI that survives one with few training visitors gives away that more will come.
min_poi_users: 1
min_user_checkins: 5
repeat_seconds: 300
