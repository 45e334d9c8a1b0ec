# As in the MTPR paper: a 10-core, with repeated check-ins kept.
min_poi_users: 10
min_user_checkins: 10
repeat_seconds: 0
