"""The served page, as a test's hands and eyes."""

from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select

from tests.servers import eventually

_ON_THE_MAP = """
const frame = document.querySelector('#map').getBoundingClientRect();
return [...document.querySelectorAll(arguments[0])].map((each) => each.getBoundingClientRect()).map((box) => [
  (box.x + box.width / 2 - frame.x) / frame.width, (box.y + box.height / 2 - frame.y) / frame.height,
])
"""


class Page:
    def __init__(self, browser):
        self.browser, self.script = browser, browser.execute_script

    def __getitem__(self, selector):
        return eventually(lambda: self.all(selector))[0]

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def listed(self):
        eventually(lambda: self.all("body:not(:has(#notices .sending)) #list[aria-busy=false]"))
        return self.script("return [...document.querySelectorAll('#list li')].map(li => li.dataset.poi)")

    def type(self, selector, text, then=Keys.TAB):
        self[selector].send_keys(Keys.CONTROL, "a")
        self[selector].send_keys(text, then)

    def pick(self, user):
        self.type("#user", user)

    def ask(self, question):
        Select(self["#question"]).select_by_value(question)
        return self.listed()

    def find(self, poi):
        """Open its card by way of the search."""
        self["#search"].send_keys(poi, Keys.ENTER)
        eventually(lambda: f"id {poi}" in self["#card"].text)

    def press(self, label, within="#card"):
        eventually(lambda: label in self.texts(f"{within} button"))
        next(each for each in self.all(f"{within} button") if each.text == label).click()

    def view(self):
        return self.script("return history.state.view")

    def spots(self, selector):
        """As shares of the map's width and height."""
        return self.script(_ON_THE_MAP, f"#map {selector}")

    def fetch_by(self, code):
        """In place of the browser's own `fetch`, which is `real`."""
        self.script(f"const real = (window.real ??= fetch); window.fetch = async (path, options) => {{ {code} }}")

    def hold(self, condition):
        """Requests that meet it are answered only after `release`, even if the page has cancelled them."""
        self.fetch_by(
            f"if (!({condition})) return real(path, options);"
            "await (window.held ??= new Promise(go => window.go = go));"
            "return real(path, {...options, signal: null})"
        )

    def release(self):
        eventually(lambda: self.script("return Boolean(window.go)"))
        self.script("window.go()")
