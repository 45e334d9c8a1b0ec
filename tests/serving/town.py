"""A made-up town with awkward ids, and a model that keeps what it is shown."""

import datetime as dt
import random

import pandas as pd
import torch
from recbole.utils import ModelType

from recbole_poi.models.interface import GeneralPOIModel

CENTRE = (48.14, 11.58)  # in July, two hours ahead of UTC
START = dt.datetime(2023, 7, 1, 10, tzinfo=dt.UTC).timestamp()
HOUR = 3600
LONG = "9007199254740993001"
FORMULA, MARKUP = "=1+1", "<img src=x onerror=\"document.title='hacked'\">"
POIS = ["007", "7", "NA", LONG, "a,b", "@home", *(f"p{number}" for number in range(14))]
USERS = ["007", "NA", LONG, "42", *(f"u{number}" for number in range(8))]
FILTER = {"min_poi_users": 2, "min_user_checkins": 5}  # it removes the POI "rare" and the user "brief"
CHECKINS = 24  # of each of USERS, six hours apart; "007" then goes to "rare" twice, and taps twice the second time


def checkins():
    rng = random.Random(0)
    rows = [
        (user, POIS[(2 * number + rng.randrange(8)) % len(POIS)], START + 6 * HOUR * step)
        for number, user in enumerate(USERS)
        for step in range(CHECKINS)
    ]
    rows += [("007", "rare", START + seconds) for seconds in (200 * HOUR, 210 * HOUR, 210 * HOUR + 60)]
    rows += [("brief", poi, START + step * HOUR) for step, poi in enumerate(["p3", "p3", "NA"])]
    return pd.DataFrame(rows, columns=["user", "poi", "time"])


def pois():
    """In rows of five, about a kilometre apart."""
    names = {"007": FORMULA, "7": MARKUP, "NA": 'Café "Süd", 2'}
    rows = [
        (poi, CENTRE[0] + number // 5 * 0.009, CENTRE[1] + number % 5 * 0.0135, names.get(poi, f"Place {poi}"))
        for number, poi in enumerate([*POIS, "rare"])
    ]
    table = pd.DataFrame(rows, columns=["poi", "latitude", "longitude", "name"])
    return table.assign(category=[["Bar", "Park", "Arts, Crafts"][number % 3] for number in range(len(table))])


class Witness(GeneralPOIModel):
    type = ModelType.TRADITIONAL
    reads_history = True
    needs_trained_user = False
    last_batch = None

    def fit_epoch(self, dataset, epoch):
        return {}

    def full_sort_predict(self, batch):
        Witness.last_batch = batch
        return batch.history.counts(self.n_items) - torch.arange(self.n_items, device=self.device) / 100

    def explain(self, batch, pois):
        counts = batch.history.counts(self.n_items).gather(1, pois).int().tolist()
        return [[f"{count} visits" for count in row] for row in counts]
