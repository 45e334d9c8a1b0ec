"""Writes, metrics and limits over HTTP, in this process."""

import json
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

import recbole_poi
from recbole_poi.server import batching
from recbole_poi.server.app import create_app
from recbole_poi.serving import request
from recbole_poi.serving.answer import Answer
from recbole_poi.serving.history import read_sent
from recbole_poi.serving.recbole_scorer import RecBoleModel
from tests.servers import eventually
from tests.store import stores
from tests.store.stores import CENTRE, START, USERS

pytestmark = pytest.mark.xdist_group("HabitRank")

JSON = {"content-type": "application/json"}
CHECKINS = {"checkins": [{"user": "a", "poi": "p01", "time": START}]}
WRITES = {"/checkins": CHECKINS, "/places": {"places": [{"poi": "p01", "closed": True}]}, "/forget": {"user": USERS[0]}}


def client_of(recommender, token=None):
    return TestClient(create_app(recommender, token), "http://localhost:8000")


@pytest.fixture
def served(city_file):
    with recbole_poi.load(store=city_file) as recommender:
        yield recommender


def test_writes_take_effect_before_they_are_answered(live):
    client = client_of(live)

    def visited(user):
        return [row["poi"] for row in client.get(f"/recommend?user={user}").json()["recommendations"] if row["visited"]]

    assert client.post("/checkins", json=CHECKINS).json() == {
        "added": 1,
        "repeated": 0,
        "corrected": 0,
        "dropped": 0,
        "unknown_pois": [],
    }
    assert visited("a") == ["p01"]
    assert client.post("/places", json=WRITES["/places"]).json() == {
        "added": 0,
        "changed": 1,
        "hidden": [],
        "notes": [],
    }
    assert visited("a") == []
    (place,) = client.post("/history", json={"user": "a"}).json()["places"]
    assert (place["name"], place["closed"], place["last_visit"]) == ("Place 1", True, "2023-07-01T12:00:00+02:00")
    assert client.post("/forget", json=WRITES["/forget"]).json()["forgotten"]
    assert visited(USERS[0]) == []
    similar = client.get("/similar?poi=p01&k=3&exclude_category=Park,Club").json()["recommendations"]
    assert similar == live.similar("p01", 3, exclude_category=["Park", "Club"]).to_dict("records")
    refused = client.post("/checkins", json={"checkins": [*CHECKINS["checkins"], {"user": "a", "poi": "p01"}]})
    assert (refused.status_code, refused.json()["field"]) == (422, "checkins.1.time")


@pytest.mark.parametrize("path", WRITES)
def test_a_web_page_cannot_write(served, path):
    client, body = client_of(served), json.dumps(WRITES[path])
    for headers in ({}, {"content-type": "text/plain"}, {"content-type": "text/plain; x=application/json"}):
        assert client.post(path, content=body, headers=headers).status_code == 415
    for origin in ("http://elsewhere.test", "http://localhost:9000", "null", ""):
        assert client.post(path, content=body, headers=JSON | {"origin": origin}).status_code == 403
    assert client_of(served, "a-token-for-these-tests").post(path, content=body, headers=JSON).status_code == 401
    assert served.live._mirror.write == 1
    assert client.post(path, content=body, headers=JSON | {"origin": "http://localhost:8000"}).status_code == 200


def test_without_a_store_a_write_says_what_it_needs(trained):
    response = client_of(recbole_poi.load(trained / "OwnVisits-2020")).post("/checkins", json=CHECKINS)
    assert (response.status_code, "--store" in response.text) == (405, True)


def test_while_the_store_is_away_reads_go_on_and_health_says_so(city, live):
    client = client_of(live)
    with stores.gone_away(city):
        assert [client.post(path, json=body).status_code for path, body in WRITES.items()] == [503] * 3
        eventually(lambda: client.get("/health").json()["store"] == "unavailable")
        assert client.get("/health").json()["status"] == "degraded"
        assert "recbole_poi_store_up 0.0" in client.get("/metrics").text
        assert len(client.get(f"/recommend?user={USERS[0]}").json()["recommendations"]) == 10
    eventually(lambda: client.get("/health").json()["status"] == "ok")
    assert client.post("/checkins", json=CHECKINS).status_code == 200


def test_metrics_count_requests_and_hold_no_ids(served):
    client = client_of(served)
    client.get(f"/recommend?user={USERS[0]}"), client.get(f"/{USERS[0]}")
    text = client.get("/metrics").text
    assert 'recbole_poi_requests_total{method="GET",path="/recommend",status="200"} 1.0' in text
    assert "recbole_poi_users 12.0" in text
    assert USERS[0] not in text


@pytest.mark.parametrize(
    ("path", "field"),
    [("/recommend", name) for name in ("candidates", "exclude", "category", "exclude_category", "history", "near")]
    + [("/checkins", "checkins"), ("/places", "places")],
)
def test_a_list_past_the_limit_is_refused_before_its_elements_are_read(served, path, field):
    answer = client_of(served).post(path, json={field: [None] * 300_000}).json()
    assert answer == {"field": field, "detail": f"{field}: at most 10,000 entries in one request."}


@pytest.mark.parametrize("given", [{"candidates": [None] * 10_000}, dict.fromkeys(map(str, range(200_000)))])
def test_only_a_few_faults_of_a_request_are_described(given):
    with pytest.raises(ValueError, match="validation error") as raised:
        request.Options(**given)
    assert raised.value.error_count() <= 32


def test_requests_that_wait_are_answered_together_and_as_they_would_be_alone(served, monkeypatch):
    asked = [
        (user, history, options)
        for user in [*USERS[:3], "stranger", USERS[0]]
        for history in (None, ["p03", "p04"], [{"poi": "p07", "time": START + 10**6}])
        for options in (
            {},
            {"task": "next", "at": "2024-01-01"},
            {"task": "new", "near": CENTRE, "max_per_category": 1},
        )
    ]

    def job(user, history, options):
        def answer(index):
            sent = history and read_sent(history, index.places, index.clock)
            return Answer(index, [user], sent, request.Options(**options))

        return answer

    batcher, gate, sizes = batching.Batcher(batching.Workers(served, None), lambda *_: None), Future(), []
    alone = [batcher.submit(job(*each)).result() for each in asked]
    monkeypatch.setattr(Answer, "together", lambda some, both=Answer.together: sizes.append(len(some)) or both(some))
    batcher.submit(lambda index: gate.result())
    waiting = [batcher.submit(job(*each)) for each in asked]
    gate.set_result({})
    assert [future.result() for future in waiting] == alone
    assert sizes == [15, 15, 15]


def test_only_a_quick_request_is_answered_without_the_thread(served, monkeypatch):
    threads = []

    def together(some, usual=Answer.together):
        threads.append(threading.current_thread().name)
        return usual(some)

    monkeypatch.setattr(Answer, "together", together)
    client = client_of(served)
    quick = client.get("/recommend", params={"user": USERS[0]}).json()
    assert quick == client.post("/recommend", json={"user": USERS[0]}).json()
    for slower in ({"k": 500}, {"open_at": "now"}, {"scenario": "discover"}, {"user": "stranger"}):
        client.get("/recommend", params={"user": USERS[0]} | slower).raise_for_status()
    monkeypatch.setattr(served.index.model, "is_quick", RecBoleModel.is_quick)
    client.get("/recommend", params={"user": USERS[0]}).raise_for_status()
    assert [name == "batcher" for name in threads] == [False, *[True] * 6]


def test_health_answers_while_a_quick_request_waits_for_the_model(served):
    with client_of(served) as client, ThreadPoolExecutor(2) as pool:  # which runs all requests in one event loop
        with served.index.model.one_at_a_time:
            waiting = pool.submit(client.get, f"/recommend?user={USERS[0]}")
            for _ in range(20):
                assert pool.submit(client.get, "/health").result(timeout=30).status_code == 200
            assert not waiting.done()
        assert len(waiting.result().json()["recommendations"]) == 10


def test_past_the_limit_of_waiting_requests_one_is_refused_at_once(served, monkeypatch):
    client = client_of(served)
    monkeypatch.setattr(batching, "MOST_WAITING", 1)
    with ThreadPoolExecutor(4) as pool:
        with served.index.model.one_at_a_time:
            sent = []
            eventually(lambda: sent.append(pool.submit(client.get, "/recommend")) or any(each.done() for each in sent))
        assert {each.result().status_code for each in sent} == {200, 503}


def test_every_example_of_the_docs_is_accepted(served):
    client = client_of(served)
    described = client.get("/openapi.json").json()
    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            required = [each for each in operation.get("parameters", []) if each.get("required")]
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
            response = client.request(
                method,
                path,
                params={each["name"]: each["schema"]["example"] for each in required},
                json=body and described["components"]["schemas"][body["$ref"].rpartition("/")[2]]["examples"][0],
            )
            assert response.status_code == 200, (path, response.text)
