"""The served page in a real browser, over a real server with a store, a token and tiles of the test's own."""

import json
import math
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations
from threading import Thread

import pytest
from selenium.webdriver import ActionChains, Keys

from recbole_poi import UserError
from recbole_poi.server.tiles import read_tiles
from tests.browser import NEEDS_CHROMIUM, chromium
from tests.server.page import Page
from tests.servers import eventually, serving
from tests.store.fixtures import fill
from tests.store.stores import CENTRE, START, USERS

pytestmark = [NEEDS_CHROMIUM, pytest.mark.xdist_group("page")]

TOKEN = "a-token-for-these-tests"
MARKUP = "<img src=x onerror=\"document.title='hacked'\">"
PHONE = {"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": True}


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (own := folder / "night_out.yaml").write_text(f"description: {json.dumps(MARKUP)}\ncategory: drinks\nk: 3")
    flags = f"--store={fill(str(folder / 'city.db'))}", f"--scenarios={own}"
    with serving(folder / "log", trained / "OwnVisits-2020-all", *flags, token=TOKEN) as running:
        spot = {"latitude": CENTRE[0] + 0.002, "longitude": CENTRE[1] + 0.01}
        places = [
            {"poi": "p07", "name": MARKUP, "tags": ["vegan"]},
            {"poi": "flat", "name": "Flat of Ann", "category": "Home"} | spot,
        ]
        running.client.post("/places", json={"places": places}).raise_for_status()
        checkins = [{"user": USERS[0], "poi": "flat", "time": START + 10**6}]
        running.client.post("/checkins", json={"checkins": checkins}).raise_for_status()
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    browser.switch_to.new_window("tab")
    browser.get(server.url)
    page = Page(browser)
    eventually(page["#token"].is_displayed)
    page["#token"].send_keys(TOKEN, Keys.ENTER)
    page.listed()
    page["#options summary"].click()
    browser.get_log("browser")  # the refusal before the token
    yield page
    # The content security policy turns a request to the outside into an error here.
    assert [entry for entry in browser.get_log("browser") if "401" not in entry["message"]] == []
    browser.close()
    browser.switch_to.window(browser.window_handles[0])


def expected(server, **body):
    body = body if "task" in body else {"scenario": "discover"} | body
    return [row["poi"] for row in server.client.post("/recommend", json=body).json()["recommendations"]]


def stored(server, user):
    places = server.client.post("/history", json={"user": user}).json()["places"]
    return {place["poi"]: place["visits"] for place in places}


def opinions(server, user):
    places = server.client.post("/history", json={"user": user}).json()["feedback"]
    return {place["poi"]: place["kind"] for place in places}


def test_it_opens_on_discover_and_offers_every_scenario(page, server):
    assert page.listed() == expected(server, scenario="discover") != expected(server, task="future")
    assert page.texts("#scenarios option") == ["Discover", "Nearby", "Again", "Night out"]
    page.pick(USERS[5])
    for name in ("nearby", "again", "night_out"):
        assert page.ask(f"scenario:{name}") == expected(server, user=USERS[5], scenario=name) != []
    assert (len(page.listed()), page["#description"].text) == (3, MARKUP)


def test_interests_and_tags_are_asked_for(page, server):
    page["#interests [value=outdoors]"].click()
    assert page.listed() == expected(server, interests=["outdoors"]) != expected(server)
    page.type("#tags", "vegan")
    assert page.listed() == ["p07"]
    assert page["#in-use"].text == "outdoors, vegan"
    page.find("p07")
    assert "vegan" in page["#card"].text


def test_a_card_saves_a_place_or_turns_it_down_and_each_can_be_taken_back(page, server):
    page.pick("hana")
    poi = page.listed()[0]
    page["#list button"].click()
    page.press("Save")
    eventually(lambda: page["#save summary"].text == "Saved: 1")
    assert (opinions(server, "hana"), page.ask("scenario:again")) == ({poi: "save"}, [poi])
    page["#list button"].click()
    page.press("Not interested")
    eventually(lambda: page.listed() == [])
    assert opinions(server, "hana") == {poi: "dislike"}
    page.press("Undo", within="#notices")
    eventually(lambda: page.listed() == [poi])
    page.press("✓ Saved")
    eventually(lambda: page.listed() == [])
    assert opinions(server, "hana") == {}


def test_saving_a_guessed_id_reveals_no_home(server):
    saves = [{"user": user, "poi": "flat", "kind": "save"} for user in (USERS[0], "ivan")]
    server.client.post("/feedback", json={"feedback": saves}).raise_for_status()
    assert (opinions(server, USERS[0]), opinions(server, "ivan")) == ({"flat": "save"}, {})


def test_a_write_that_is_confirmed_late_leaves_the_next_user_alone(page, server):
    page.pick("jane")
    page.find("p09")
    page.hold("path === 'feedback'")
    page.press("Save")
    page.pick("karl")
    page.release()
    assert page["#notices .done span"].text == "Saved a place for jane."
    assert page.texts("#card [name=save]") == ["Save"]
    assert (opinions(server, "jane"), opinions(server, "karl")) == ({"p09": "save"}, {})


def test_a_check_in_is_for_the_user_in_the_field_names_them_and_can_be_undone(page, server):
    page.pick(USERS[0])
    before, poi = stored(server, USERS[0]), page.listed()[0]
    page[f"#list [data-poi={poi}] button"].click()
    page.type("#user", "carol", then="")  # the field keeps the focus
    page.press("Record a check-in for carol")
    eventually(lambda: "Recorded a check-in for carol" in page["#notices"].text)
    assert (stored(server, "carol"), stored(server, USERS[0])) == ({poi: 1}, before)
    page.press("Undo", within="#notices")
    eventually(lambda: "Removed the check-in for carol" in page["#notices"].text)
    assert stored(server, "carol") == {}


def test_the_card_of_a_home_goes_with_its_resident(page):
    page.pick(USERS[0])
    page["#past button"].click()
    assert "hidden from others" in page["#card"].text
    page["#user"].send_keys("x")
    assert not page["#card"].is_displayed()
    assert "Flat of Ann" not in page.browser.page_source


def test_a_search_goes_to_the_place_and_opens_its_card(page):
    before = page.listed()
    for _ in range(3):
        page["#map"].send_keys(Keys.RIGHT * 5)
    page["#search"].send_keys("place 19", Keys.ENTER)
    eventually(lambda: page.texts("#card h2") == ["Place 19"])
    assert page.spots(":is(.ring, .rank.chosen)") == [pytest.approx([0.5, 0.5], abs=0.02)]
    assert (page.texts("#history button"), page.listed()) == ([], before)


@pytest.mark.parametrize("arrives", [False, True])
@pytest.mark.parametrize("by_the_card", [False, True])
def test_a_failed_write_is_sent_again_and_counts_once(page, server, arrives, by_the_card):
    user = f"dora-{arrives}-{by_the_card}"
    page.pick(user)
    page.find("p05")
    page.fetch_by(
        "if (path !== 'checkins') return real(path, options);"
        f"if ({str(arrives).lower()}) await real(path, options); throw new TypeError()"
    )
    page.press(f"Record a check-in for {user}")
    assert "wasn't confirmed. The server doesn't answer." in page["#notices .failed"].text
    assert stored(server, user) == ({"p05": 1} if arrives else {})
    page.fetch_by("return real(path, options)")
    if by_the_card:
        page.press(f"Record a check-in for {user}")
    else:
        page.press("Try again", within="#notices")
    page["#notices .done"]
    assert (stored(server, user), page.all("#notices .failed")) == ({"p05": 1}, [])


def test_a_failed_write_outlasts_another_user_and_a_new_token_and_stays_its_own(page, server):
    page.pick("erin")
    page.find("p06")
    page.listed()
    page.script("sessionStorage.setItem('token', 'an-old-one')")
    page.press("Record a check-in for erin")
    page["#notices .failed"]
    page["#token"].send_keys(TOKEN, Keys.ENTER)
    page.pick("fred")
    page.listed()
    assert page["#notices"].text.startswith("The check-in for erin at a place wasn't confirmed.")
    page.press("Try again", within="#notices")
    page["#notices .done"]
    assert (stored(server, "erin"), stored(server, "fred")) == ({"p06": 1}, {})


def test_the_map_fits_each_list_or_circle_and_no_number_covers_another(page):
    page.pick(USERS[4])
    for question in ("next", "new"):
        page.find("p19")
        listed, spots = page.ask(question), page.spots(".rank")
        assert len(spots) == len(listed) > 5
        assert all(0 < share < 1 for spot in spots for share in spot)
        assert max(max(shares) - min(shares) for shares in zip(*spots, strict=True)) > 0.5
    page["#pin"].click()
    page.type("#km", "0.9")
    page.listed()
    assert page.spots(".pin") == [pytest.approx([0.5, 0.5], abs=0.05)]
    metres_per_pixel = 156_543 * math.cos(math.radians(CENTRE[0])) / 2 ** page.view()["zoom"]
    assert 0.75 < 1800 / metres_per_pixel / min(page["#map"].size.values()) < 1
    page["#unpin"].click()
    page.listed()
    zoom = page.view()["zoom"]
    for step in range(1, 5):
        page[".leaflet-control-zoom-out"].click()
        eventually(lambda step=step: page.view()["zoom"] == zoom - step)
    centres = [(each.rect["x"], each.rect["y"]) for each in page.all("#map .rank")]
    assert min(math.dist(*pair) for pair in combinations(centres, 2)) > 22


def test_a_name_on_the_map_opens_its_card_and_escape_closes_it(page):
    for kind in (".marked", ":not(.marked)"):
        time.sleep(0.6)  # the names are drawn again when the places in view come
        name = page[f"#map .name{kind}"]
        text = name.text
        name.click()
        assert page["#card h2"].text.startswith(text.rstrip("…"))
        ActionChains(page.browser).send_keys(Keys.ESCAPE).perform()
        assert not page["#card"].is_displayed()


def test_visits_stay_when_the_new_user_is_named(page, server):
    page.find("p09")
    page.press("Add as a visit")
    page.pick("gina")
    assert page.listed() == expected(server, history=["p09"]) != expected(server)
    assert page.texts("#history button") == ["Place 9"]


def test_times_are_the_places_own_and_notes_the_pages(page):
    page.browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    page.pick(USERS[0])
    page.type("#k", "99")
    page.listed()
    assert page["#past"].text.endswith("Last check-in: Flat of Ann, 13 Jul 2023, 01:46 local time.")
    assert "hidden from strangers" in page["#notes"].text
    said = page["#notes"].text
    page.pick("a-stranger")
    page.type("#tags", "halal")
    for question in ("scenario:again", "scenario:nearby", "next"):
        page.ask(question)
        said += page["#notes"].text
    assert "No place has the tag 'halal'." in said
    assert not re.search(r"[_`=]|POI|\bk\b", said)


def test_places_of_one_name_are_told_apart(page, server):
    page["#search"].send_keys("bean co", Keys.ENTER)
    eventually(lambda: len(set(page.texts("#found button"))) == 5 and page.all("#found button:focus"))
    assert all("of the map's centre" in text for text in page.texts("#found button"))
    chosen = page.texts("#found button")[1].rpartition("id ")[2]
    ActionChains(page.browser).send_keys(Keys.DOWN, Keys.ENTER).perform()
    page.press("Add as a visit")
    assert page.listed() == expected(server, history=[chosen])
    assert page.texts("#history button") == ["Bean & Co"]
    page["#search"].send_keys("IKEA", Keys.ENTER)
    eventually(lambda: page.texts("#found li") == ["No place has that name."])
    page["#history button"].click()
    assert page.listed() == expected(server)


def test_past_visits_show_at_a_switch_and_a_home_only_for_its_resident(page):
    page.pick(USERS[0])
    page.type("#k", "99")
    page.ask("future")
    assert not page.all("#map .visit")
    page["#show-past"].click()
    page.listed()
    assert page["#map .visit.last"].get_attribute("data-poi") == "flat"
    assert "Last check-in: Flat of Ann" in page["#past"].text
    looks = [
        page[f"#map .rank{kind}"].value_of_css_property("background-color") for kind in (".visited", ":not(.visited)")
    ]
    assert looks[0] != looks[1]
    page["#search"].send_keys("flat")
    eventually(lambda: page.all("#found button"))
    page.pick(USERS[1])
    page.listed()
    page["#search"].send_keys("flat")
    eventually(lambda: page.texts("#found li") == ["No place has that name."])
    assert "Flat of Ann" not in page.browser.page_source


def test_a_row_or_a_marker_opens_its_card_and_only_the_button_adds_a_visit(page, server):
    listed = page.listed()
    page[f"#list [data-poi={listed[2]}] button"].click()
    assert page["#map .rank.chosen"].text == "3"
    assert f"id {listed[2]}" in page["#card"].text
    assert set(page.texts("#map .name")) & set(page.texts("#card h2"))
    page.type("#k", "11")
    page.listed()
    ActionChains(page.browser, duration=0).double_click(page[f"#map [data-poi={listed[2]}]"]).perform()
    assert page["#card"].is_displayed()
    assert page.texts("#history button") == []
    page.press("Add as a visit")
    assert page.listed() == expected(server, history=[listed[2]], k=11)


def test_markup_in_a_name_or_an_id_stays_text(page):
    page.pick(MARKUP)
    page.find("p07")
    assert page.texts("#card h2") == [MARKUP]
    page[".leaflet-control-zoom-in"].click()
    eventually(lambda: f"{MARKUP[:27]}…" in page.texts("#map .name"))
    page.press(f"Record a check-in for {MARKUP}")
    assert page["#notices .done span"].text == f"Recorded a check-in for {MARKUP} at {MARKUP}."
    page.press("Add as a visit")
    page.listed()
    assert page.texts("#history button") == page.texts("#past button") == [MARKUP]
    assert page.all("img") == []


def test_reload_and_back_give_the_same_view_with_nothing_in_the_url(page, server):
    page.pick(USERS[3])
    first = page.listed()
    page.ask("new")
    page["#pin"].click()
    second, zoom = page.listed(), page.view()["zoom"]
    page[".leaflet-control-zoom-out"].click()
    eventually(lambda: page.view()["zoom"] == zoom - 1)
    page.browser.refresh()
    assert (page.listed(), page.view()["zoom"], len(page.all("#map .pin"))) == (second, zoom - 1, 1)
    assert (page["#user"].get_attribute("value"), page.browser.current_url) == (USERS[3], server.url)
    page.browser.back(), page.browser.back()
    eventually(lambda: page.listed() == first)
    assert not page.all("#map .pin")


def test_the_keyboard_alone_moves_the_map_and_sets_a_pin(page, server):
    before = page.view()
    page["#map"].send_keys(Keys.RIGHT)
    eventually(lambda: page.view()["longitude"] > before["longitude"])
    near = [page.view()[axis] for axis in ("latitude", "longitude")]
    page["#pin"].send_keys(Keys.ENTER)
    page.type("#km", "0.6")
    assert page.listed() == expected(server, near=near, within_km=0.6) != expected(server)


def test_on_a_phone_nothing_overflows_a_tap_opens_a_card_and_a_pinch_zooms(page):
    def touch(kind, *points):
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        page.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    page.browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    page.script("history.replaceState(null, '')")
    page.browser.refresh()
    page.listed()
    assert page.script("return document.documentElement.scrollWidth") == PHONE["width"]
    before, marker = page.view(), page["#map .rank"].rect
    touch("touchStart", (160, 166), (200, 166))
    for spread in (25, 30, 35, 40):
        touch("touchMove", (180 - spread, 166), (180 + spread, 166))
    touch("touchEnd")
    eventually(lambda: page.view()["zoom"] == before["zoom"] + 1)
    assert page.view()["longitude"] == pytest.approx(before["longitude"], abs=1e-3)
    page.script("history.replaceState(null, '')")
    page.browser.refresh()
    first = page.listed()[0]
    touch("touchStart", (marker["x"] + 11, marker["y"] + 11)), touch("touchEnd")
    eventually(lambda: f"id {first}" in page["#card"].text)  # the browser makes a click of the tap a moment later
    assert page.texts("#history button") == []


def test_another_user_never_has_the_last_ones_list_or_visits(page, server):
    page.pick(USERS[0])
    page.find("p09")
    page.press("Add as a visit")
    page.listed()
    page.hold(f"options.body?.includes('{USERS[1]}')")
    page.pick(USERS[1])
    assert page["#loading"].is_displayed()
    assert page.all("#list li, #history li, #map .rank") == []
    eventually(lambda: page.script("return Boolean(window.go)"))
    page.pick(USERS[2])
    assert page.listed() == expected(server, user=USERS[2])
    page.release()
    time.sleep(0.5)
    assert page.listed() == expected(server, user=USERS[2]) != expected(server, user=USERS[1])


def test_troubles_get_plain_words_and_a_way_on(page):
    page["#pin"].click()
    page.type("#km", "0")
    eventually(lambda: page["#error"].text == "The distance from the pin must be more than 0 km.")
    page.fetch_by("return window.isBack ? real(path, options) : new Response('<html>Bad Gateway', {status: 502})")
    page["#unpin"].click()
    eventually(lambda: page["#error"].text == "The server has a problem (status 502).")
    page.script("sessionStorage.setItem('token', 'an-old-one')")
    # Not before the click, or the map's own late request would be the one to meet the old token.
    page.script("addEventListener('click', () => (window.isBack = true), {capture: true})")
    page["#retry"].click()
    eventually(page["#token"].is_displayed)
    assert "may have changed" in page["#error"].text
    page["#token"].send_keys(TOKEN, Keys.ENTER)
    assert (len(page.listed()), page["#error"].text) == (10, "")


def test_a_place_is_closed_and_reopened(page):
    poi = page.listed()[4]
    page[f"#list [data-poi={poi}] button"].click()
    page.press("Close for good")
    page.browser.switch_to.alert.accept()
    eventually(lambda: poi not in page.listed())
    page.press("Undo", within="#notices")
    eventually(lambda: poi in page.listed())
    page.press("Close for good")
    page.browser.switch_to.alert.accept()
    page["#card .tag"], page.browser.refresh(), page.listed()
    page.find(poi)
    page.press("Reopen")
    eventually(lambda: poi in page.listed())


def test_a_saved_folder_gets_a_card_that_stores_nothing(browser, trained, tmp_path):
    with serving(tmp_path / "log", trained / "OwnVisits-2020-all") as server:
        browser.get(server.url)
        page = Page(browser)
        page.listed()
        page.pick(USERS[0])
        assert page.listed() == expected(server, user=USERS[0])
        page["#list button"].click()
        assert page.texts("#actions button") == ["Add as a visit"]
        browser.get("about:blank")


def test_an_empty_store_says_what_it_lacks(browser, tmp_path):
    with serving(tmp_path / "log", f"--store={tmp_path / 'new.db'}", "--create") as server:
        browser.get(server.url)
        page = Page(browser)
        assert page.listed() == []
        assert page["#no-places"].is_displayed()
        browser.get("about:blank")


def test_every_example_on_the_docs_page_executes(browser, trained, city_file, tmp_path):
    with serving(tmp_path / "log", trained / "OwnVisits-2020-all", f"--store={city_file}") as server:
        browser.get(f"{server.url}docs")
        page = Page(browser)
        page[".opblock"]
        routes = [block.get_attribute("id") for block in page.all(".opblock")]
        assert len(routes) > 9
        for route in routes:
            for step in (".opblock-summary-control", ".try-out__btn", ".execute"):
                page.script("arguments[0].click()", page[f"#{route} {step}"])
            status = page[f"#{route} .live-responses-table tbody .response-col_status"]
            assert status.get_attribute("textContent") == "200", route
            page.script("arguments[0].click()", page[f"#{route} .opblock-summary-control"])  # open ones slow it down


def test_tiles_are_fetched_only_when_asked_for(browser, trained, tmp_path):
    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    fetched = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as tiles:
        Thread(target=tiles.serve_forever, daemon=True).start()
        flags = f"--tiles=http://127.0.0.1:{tiles.server_port}/t/{{z}}/{{x}}/{{y}}.png", f"--tiles_credit={MARKUP}"
        with serving(tmp_path / "log", trained / "OwnVisits-2020-all", *flags) as server:
            browser.get(server.url)
            assert Page(browser)[".leaflet-control-attribution span"].text == MARKUP
            assert eventually(lambda: fetched)[0].startswith("/t/")
        tiles.shutdown()


@pytest.mark.parametrize(
    "url", ["tiles.test/{z}/{x}/{y}", "https://a.test; script-src */{z}/{x}/{y}", "https://a.test/{z}/{key}"]
)
def test_an_address_that_is_not_of_tiles_is_refused(url):
    with pytest.raises(UserError, match="--tiles is the address"):
        read_tiles(url, None)
