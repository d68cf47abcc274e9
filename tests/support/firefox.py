"""Firefox, through geckodriver. Playwright drives only its own patched build of it."""

from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait

from tests.support import needs

_QUIET = {
    # No name is looked up, and no proxy is used, so it can reach only the addresses that a test gives it.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    # A mouse. With no screen it would report no pointer, and get the layout for touch.
    "ui.primaryPointerCapabilities": 6,
    "ui.allPointerCapabilities": 6,
}

# Rows that have just slid under the pointer ignore clicks for a moment. Playwright waits for that, and Selenium fails.
_IS_IGNORING_CLICKS = """return [document, document.querySelector("messages-inbox")?.shadowRoot]
    .flatMap((root) => root?.getAnimations() ?? [])
    .some((animation) => animation.effect.getKeyframes()[0]?.pointerEvents)"""


class Firefox(webdriver.Firefox):
    """Selectors reach into the widget's shadow root too."""

    def all(self, selector):
        nodes = self.execute_script(
            """const bell = document.querySelector("messages-inbox")?.shadowRoot;
            const roots = [document, bell, bell?.querySelector("messages-preferences")?.shadowRoot];
            return roots.flatMap((root) => [...(root?.querySelectorAll(arguments[0]) ?? [])]);""",
            selector,
        )
        if nodes is None:  # Firefox's answer when a navigation interrupts the script.
            raise StaleElementReferenceException("The page was left.")
        return nodes

    def until(self, condition):
        redrawn = (NoSuchElementException, StaleElementReferenceException)
        return WebDriverWait(self, 30, 0.05, redrawn).until(lambda _: condition())

    def one(self, selector, text=""):
        return self.until(lambda: next((n for n in self.all(selector) if n.is_displayed() and text in n.text), None))

    def expect(self, selector, texts):
        self.until(lambda: [node.get_property("textContent").strip() for node in self.all(selector)] == texts)
        self.until(lambda: not self.execute_script(_IS_IGNORING_CLICKS))

    def keys(self, *keys):
        webdriver.ActionChains(self).send_keys(*keys).perform()

    def double_click(self, node):
        webdriver.ActionChains(self).move_to_element(node).click().pause(0.1).click().perform()


@pytest.fixture(scope="module")
def _firefox():

    options = webdriver.FirefoxOptions()
    program = Path(needs.program("firefox"))
    # conda-forge's is a script, and geckodriver takes only the program behind it.
    options.binary_location = needs.program(f"{program.parent}/FirefoxApp/firefox", "firefox")
    options.add_argument("--headless")
    for name, value in _QUIET.items():
        options.set_preference(name, value)
    # With a path to the driver, Selenium downloads nothing.
    with Firefox(options, webdriver.FirefoxService(needs.program("geckodriver"))) as driver:
        yield driver


@pytest.fixture
def firefox(_firefox, live):
    _firefox.set_window_size(1280, 900)
    yield _firefox
    _firefox.delete_all_cookies()
    _firefox.get("about:blank")
