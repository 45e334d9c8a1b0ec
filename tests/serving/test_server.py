"""A real `recbole-poi serve` on a free loopback port, with a token: its log, many clients, and its page."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.servers import serving
from tests.serving import town

TOKEN = "a-token-for-these-tests"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1200,800"

pytestmark = pytest.mark.xdist_group("server")


@pytest.fixture(scope="module")
def server(saved, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with serving(log, saved / "MTPR-2020", token=TOKEN) as running:
        yield running


def test_sixteen_clients_at_once_get_the_same_answers_as_one(server):
    def ask(body):
        return server.client.post("/recommend", json=body).raise_for_status().json()

    tasks = zip(["future", "new", "next", "next"], town.POIS, strict=False)
    bodies = [{"user": user, "task": task, "history": [poi]} for task, poi in tasks for user in town.USERS]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, bodies)) == list(map(ask, bodies))


def test_the_log_holds_no_ids_coordinates_or_token(server):
    server.client.get("/recommend", params={"user": town.LONG, "near": "48.14159,11.58265", "exclude": "ghost"})
    server.client.post("/recommend", json={"user": "somebody", "history": ["ghost"], "category": "ghost"})
    server.client.get(f"/users/{town.LONG}")
    server.client.get("/health")  # by its answer, the lines before are written
    log = server.log.read_text()
    assert all(line in log for line in ("GET /recommend 200", "POST /recommend 422", "GET - 404"))
    assert not re.search(f"{town.LONG}|14159|58265|ghost|somebody|{TOKEN}", log)


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM and DRIVER):
        pytest.skip("the page is tested only where chromium and chromedriver are on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        yield browser


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def wait(self, condition):
        WebDriverWait(self.browser, 60, 0.05).until(lambda _: condition())

    def listed(self):
        self.wait(lambda: self["#list"].get_attribute("aria-busy") == "false")
        return self.browser.execute_script(
            "return [...document.querySelectorAll('#list li')].map(li => li.dataset.poi)"
        )

    def click_map_at(self, rank):
        marker = self.browser.find_elements(By.CSS_SELECTOR, "#markers .rank")[rank - 1]
        ActionChains(self.browser, duration=0).move_to_element(marker).click().perform()


@pytest.fixture
def page(browser, server):
    browser.get(server.url)
    page = Page(browser)
    page.wait(page["#token"].is_displayed)
    page["#token"].send_keys(TOKEN, Keys.ENTER)
    page.listed()
    browser.get_log("browser")  # the refusal before the token
    yield page
    # The content security policy turns a request to the outside into an error here.
    assert browser.get_log("browser") == []


def test_the_page_lists_for_a_user_and_around_a_pin(page, mtpr):
    page["#user"].send_keys("007", Keys.TAB)
    assert page.listed() == mtpr.recommend("007")["poi"].tolist()
    best = mtpr.recommend("007").iloc[0]
    page["#pin"].click()
    page.listed()
    page.click_map_at(1)
    page["#km"].send_keys(Keys.BACKSPACE, "1.2", Keys.TAB)
    near = mtpr.recommend("007", near=(best.latitude, best.longitude), within_km=1.2)
    assert page.listed() == near["poi"].tolist()
    assert len(near) <= 5
    page["#pin"].click()
    Select(page["#category"]).select_by_value("Arts, Crafts")
    page["#new-only"].click()
    assert page.listed() == mtpr.recommend("007", category="Arts, Crafts", new_only=True)["poi"].tolist()


def test_places_clicked_on_the_map_are_a_history(page, mtpr):
    history = []
    for rank in (9, 7):
        history.append(page.listed()[rank - 1])
        page.click_map_at(rank)
    assert page.listed() == mtpr.recommend(history=history)["poi"].tolist()
    assert "OwnVisits" in page["#notes"].text
    page["#history button"].click()
    assert page.listed() == mtpr.recommend(history=history[1:])["poi"].tolist()


def test_markup_in_a_name_stays_text(page):
    page["#add"].send_keys("7", Keys.TAB)
    assert page.listed()[0] == "7"
    assert town.MARKUP in page["#list li"].text
    assert page["#history button"].text == town.MARKUP
    assert page.browser.find_elements(By.TAG_NAME, "img") == []
