"""The bodies of the routes that need a store, with the limits of HTTP and an example for the OpenAPI docs."""

from recbole_poi.core.fields import Limited
from recbole_poi.server.schemas import example
from recbole_poi.store import changes


class NewCheckins(changes.NewCheckins, Limited):
    model_config = example(checkins=[{"user": "example-user", "poi": "example-place", "time": "2024-05-01T18:30"}])


class PlaceChanges(changes.PlaceChanges, Limited):
    model_config = example(
        places=[{"poi": "example-place", "latitude": 40.73, "longitude": -73.99, "name": "Example", "closed": True}]
    )


class FeedbackBatch(changes.FeedbackBatch, Limited):
    model_config = example(feedback=[{"user": "example-user", "poi": "example-place", "kind": "save"}])


class Friends(changes.Friends, Limited):
    model_config = example(user="example-user", friends=["example-friend"])


class Merge(changes.Merge):
    model_config = example(user="example-guest", into="example-user")


class Person(changes.Person):
    model_config = example(user="example-user")
