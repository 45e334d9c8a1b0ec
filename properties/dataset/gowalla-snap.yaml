# Millions of check-ins, most POIs among them rarely visited: the usual 10-core keeps the catalogue trainable.
min_poi_users: 10
min_user_checkins: 10
repeat_seconds: 300
