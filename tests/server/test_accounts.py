"""The routes for feedback and accounts: that they work, and that they are guarded and limited like other writes."""

import json
import logging

import pytest
from fastapi.testclient import TestClient

import recbole_poi
from recbole_poi.server.app import create_app
from tests.store import stores
from tests.store.stores import START, USERS

pytestmark = pytest.mark.xdist_group("HabitRank")

JSON = {"content-type": "application/json"}
USER = USERS[0]
BODIES = {
    "/checkins/delete": {"checkins": stores.checkins()[:1].to_dict("records")},
    "/feedback": {"feedback": [{"user": USER, "poi": "p01", "kind": "save"}]},
    "/friends": {"user": USER, "friends": [USERS[5]]},
    "/merge": {"user": USER, "into": "user-new"},
    "/export": {"user": USER},
}


def client_of(recommender, token=None):
    return TestClient(create_app(recommender, token), "http://localhost:8000")


@pytest.fixture
def served(city_file):
    with recbole_poi.load(store=city_file, rating_scale=(1, 10)) as recommender:
        yield recommender


def test_each_takes_effect_and_leaves_no_id_in_the_log_or_the_metrics(live, caplog):
    client = client_of(live)
    with caplog.at_level(logging.DEBUG, "recbole_poi"):
        *_, exported = (client.post(path, json=body).raise_for_status().json() for path, body in BODIES.items())
    assert (exported["user"], len(exported["checkins"]), exported["friends"]) == ("user-new", 23, [USERS[5]])
    assert client.post("/feedback", json={"feedback": exported["feedback"]}).json()["repeated"] == 1
    assert client.post("/checkins", json={"checkins": exported["checkins"]}).json()["repeated"] == 23
    assert all(f"POST {path} 200" in caplog.text for path in BODIES)
    assert "user-" not in caplog.text + client.get("/metrics").text


def test_neither_a_web_page_nor_a_client_without_the_token_can_use_them(served):
    client, secured = client_of(served), client_of(served, "a-token-for-these-tests")
    for path, body in BODIES.items():
        assert client.post(path, content=json.dumps(body), headers={"content-type": "text/plain"}).status_code == 415
        assert client.post(path, json=body, headers={"origin": "http://elsewhere.test"}).status_code == 403
        assert secured.post(path, json=body).status_code == 401
    assert served.index.mirror.write == 1


def test_without_their_store_they_say_so(city, live, trained):
    client = client_of(live)
    with stores.gone_away(city):
        assert {client.post(path, json=body).status_code for path, body in BODIES.items()} == {503}
    client = client_of(recbole_poi.load(trained / "OwnVisits-2020"))
    assert {client.post(path, json=body).status_code for path, body in BODIES.items()} == {405}


def test_a_list_past_the_limit_is_refused(served):
    client = client_of(served)
    for path, field in (("/checkins/delete", "checkins"), ("/feedback", "feedback"), ("/friends", "friends")):
        answer = client.post(path, json=BODIES[path] | {field: [None] * 10_001}).json()
        assert answer == {"field": field, "detail": f"{field}: at most 10,000 entries in one request."}


def test_the_servers_scale_judges_ratings_and_null_takes_one_away(served):
    client = client_of(served)

    def dislikes_after(**rating):
        answer = client.post("/checkins", json={"checkins": [{"user": "a", "poi": "p01", "time": START} | rating]})
        return answer.json().get("field") or stores.feedback_of(served.index.mirror, "a")[0]

    steps = [{"rating": 11}, {"rating": 9}, {"rating": 4}, {}, {"rating": None}]
    assert [dislikes_after(**step) for step in steps] == ["checkins.0.rating", [], ["p01"], ["p01"], []]


def test_an_id_is_trimmed_on_every_route(served):
    client = client_of(served)
    for path, body in {
        "/recommend": {"user": "<user-00>", "exclude": ["<p01>"], "history": ["<p02>"]},
        "/history": {"user": "<user-00>"},
        "/export": {"user": "<user-00>"},
    }.items():
        plain, padded = (json.dumps(body).replace("<", blank).replace(">", blank) for blank in ("", " "))
        one, other = (client.post(path, content=each, headers=JSON).raise_for_status() for each in (plain, padded))
        assert one.json() == other.json()
    for query in ("/recommend?user={0}user-00{0}&candidates=p01,{0}p02", "/similar?poi={0}p01{0}"):
        assert client.get(query.format("%20")).json() == client.get(query.format("")).raise_for_status().json()
