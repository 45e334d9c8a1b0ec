min_poi_users: 1
min_user_checkins: 5
repeat_seconds: 300
topk: [1, 5, 10]  # It has only 12 POIs.
