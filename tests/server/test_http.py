import json
import logging

import pytest
from fastapi.testclient import TestClient

import recbole_poi
from recbole_poi.server import schemas
from recbole_poi.server.app import create_app
from recbole_poi.server.guard import MAX_BODY_BYTES
from tests.serving.town import CENTRE, LONG, START

TOKEN = "a-token-for-these-tests"
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def client(mtpr):
    with TestClient(create_app(mtpr), "http://127.0.0.1:8000") as client:
        yield client


@pytest.fixture(scope="module")
def guarded(mtpr):
    with TestClient(create_app(mtpr, TOKEN), "http://poi.test") as client:
        yield client


def test_get_gives_the_lists_that_python_gives(client, mtpr):
    query = "user=007&k=3&task=next&near=48.15,11.6&within_km=3&category=Bar,Park&exclude=a,b&exclude=p1,p3"
    answer = client.get(f"/recommend?{query}&new_only=true&at=2023-07-04").json()
    filters = {"near": (48.15, 11.6), "within_km": 3, "category": ["Bar", "Park"], "exclude": ["a,b", "p1", "p3"]}
    expected = mtpr.recommend("007", k=3, task="next", new_only=True, at="2023-07-04", **filters)
    assert len(expected) == 3
    assert answer == {"recommendations": expected.to_dict("records")} | expected.attrs
    assert schemas.Recommendations.model_validate(answer).model_dump() == answer


def test_post_takes_a_history_with_ids_as_text_or_numbers(client, mtpr):
    history = [{"poi": int(LONG), "time": "2023-08-01T10:00"}, {"poi": "ghost", "time": START}]
    answer = client.post("/recommend", json={"user": 42, "history": history, "near": CENTRE}).json()
    assert answer["recommendations"] == mtpr.recommend("42", history, near=CENTRE).to_dict("records")
    assert answer["unknown_pois"] == ["ghost"]
    (row,) = client.post("/recommend", json={"history": ["NA"], "k": 1}).json()["recommendations"]
    assert (row["poi"], row["answered_by"]) == ("NA", "OwnVisits")


def test_a_request_without_a_user_is_never_for_everybody(client):
    rows = client.post("/recommend", json={}).json()["recommendations"]
    assert rows == client.get("/recommend").json()["recommendations"]
    assert [(row["user"], row["answered_by"], row["distance_km"]) for row in rows] == [("", "Visitors", None)] * 10


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("user=", "user"),
        ("user=u1&k=0", "k"),
        ("user=u1&k=1001", "k"),
        ("user=u1&k=many", "k"),
        ("user=u1&task=soon", "task"),
        ("user=u1&near=91,0", "near"),
        ("user=u1&near=nan,0", "near"),
        ("user=u1&within_km=2", "within_km"),
        ("user=u1&near=1,1&within_km=inf", "within_km"),
        ("user=u1&category=Zoo", "category"),
        ("user=u1&at=soon", "at"),
        ("user=u1&at=1e400", "at"),
        ("user=u1&newonly=true", "newonly"),
    ],
)
def test_a_bad_parameter_is_named(client, query, field):
    response = client.get(f"/recommend?{query}")
    assert (response.status_code, response.json()["field"]) == (422, field)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ("{", "body"),
        ("[]", "body"),
        ("", "body"),
        (b"\xff\xfe\xfd", "body"),
        pytest.param("[" * 100_000, "body", id="deep"),
        ('{"user": ["u1"]}', "user"),
        ('{"user": "\\ud800"}', "user"),
        ('{"at": "\\ud800"}', "at"),
        ('{"\\ud800": 1}', "body"),
        ('{"near": [NaN, 0]}', "near"),
        ('{"history": "p1"}', "history"),
        ('{"history": [null]}', "history.0.poi"),
        ('{"history": [{"time": 1700000000}]}', "history.0.poi"),
        ('{"history": [{"poi": "p1", "time": "03/04/2012"}]}', "history.0.time"),
        ('{"history": [{"poi": "p1", "time": "0001-01-01"}]}', "history.0.time"),
        pytest.param(json.dumps({"history": ["p1"] * 10_001}), "history", id="long history"),
        pytest.param(json.dumps({"exclude": ["p1"] * 10_001}), "exclude", id="long filter"),
    ],
)
def test_a_bad_body_is_named(client, body, field):
    response = client.post("/recommend", content=body, headers=JSON)
    assert (response.status_code, response.json()["field"]) == (422, field)


def test_a_long_body_is_refused_whether_or_not_it_says_its_length(client):
    padding = b" " * MAX_BODY_BYTES
    for body in (padding + b"{}", iter([padding, b"{}"])):
        assert client.post("/recommend", content=body, headers=JSON).status_code == 413
    assert client.post("/recommend", content=padding[2:] + b"{}", headers=JSON).status_code == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:8000", 200), ("[::1]:8000", 200), ("rebound.test:8000", 403), ("localhost.test", 403), ("", 403)],
)
def test_without_a_token_only_loopback_names_are_answered(client, host, status):
    assert client.get("/recommend?user=u1", headers={"host": host}).status_code == status


def test_without_a_token_an_app_mounted_beyond_loopback_answers_nobody(client):
    assert client.get("http://poi.test/recommend?user=u1", headers={"host": "localhost"}).status_code == 403


@pytest.mark.parametrize("path", ["/recommend?user=u1", "/model", "/places"])
def test_with_a_token_the_data_needs_it(guarded, path):
    for header in (b"", b"Bearer ", b"Bearer wr\xf6ng", f"Basic {TOKEN}".encode()):
        assert guarded.get(path, headers={"authorization": header}).status_code == 401
    assert guarded.get(path, headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200


def test_health_tells_of_the_model_only_those_who_may_use_it(client, guarded):
    assert guarded.get("/health").json() == {"status": "ok"}
    health = client.get("/health").json()
    assert (health["model"], health["trained_until"][:16]) == ("MTPR", "2023-07-05T04:00")
    assert health["version"] == recbole_poi.__version__


def test_places_come_busiest_first_from_the_box(client):
    places = client.get("/places?south=48.17").json()["places"]
    assert [place["poi"] for place in places] == ["rare"]
    assert client.get("/places").json()["places"][-1] == places[0]


def test_the_docs_describe_both_methods_and_load_nothing_from_outside(guarded):
    described = guarded.get("/openapi.json").json()["paths"]["/recommend"]
    assert {parameter["name"] for parameter in described["get"]["parameters"]} == set(schemas.ForUser.model_fields)
    assert described["post"]["security"]
    assert "://" not in guarded.get("/docs").text
    assert guarded.get("/static/docs/swagger-ui-bundle.js").status_code == 200


def test_a_crash_is_logged_without_the_request(client, mtpr, monkeypatch, caplog):
    monkeypatch.setattr(mtpr.index.mirror, "checkins", lambda users: {}[users[0]])
    with caplog.at_level(logging.INFO, "recbole_poi"):
        assert client.get(f"/recommend?user={LONG}").status_code == 500
    assert "KeyError" in caplog.text
    assert LONG not in caplog.text
