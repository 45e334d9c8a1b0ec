"""The layouts that `convert` reads. No layout shares a name with a named dataset."""

FORMATS: dict[str, str] = {
    "table": "any CSV, TSV, Parquet or xlsx table with a user, a POI, a time and coordinates",
    "ntu": "Yuan et al.'s poidata: USER_n, LOC_n, 'lat,lon', HH:MM, day id",
    "snap": "SNAP's Gowalla and Brightkite: user, UTC time, latitude, longitude, POI",
    "tsmc2014": "Yang et al.'s Foursquare NYC and Tokyo, as published or as the Kaggle CSV",
    "vldb17": "Liu et al.'s check-ins, with coordinates, categories and friendships in files beside them",
    "getnext": "GETNext's train, val and test CSVs",
    "recbole": "RecBole's .inter, with coordinates in it or in the .item beside it",
    "libcity": "LibCity's .dyna, with the .geo beside it",
}
