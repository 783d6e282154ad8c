"""Opens pages in a headless Firefox, and records their errors and requests."""

import contextlib
import os
import shutil
import socket
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

# A request that the page's policy blocks never reaches the network, but it is still a fault.
REPORT_BLOCKED = """() => addEventListener("securitypolicyviolation",
    (event) => console.error(`blocked: ${event.blockedURI}`))"""
AFTER_DRAWING = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on the path: run this through ./dev test or ./dev run"
    return Path(path)


def firefox_options(folder, proxy_port):
    options = webdriver.FirefoxOptions()
    options.binary_location = str(folder / "FirefoxApp/firefox")
    options.add_argument("--headless")
    options.enable_bidi = True
    proxy = {"type": 1, "failover_direct": False, "allow_bypass": False}
    for scheme in ["http", "ssl"]:
        proxy |= {scheme: "127.0.0.1", f"{scheme}_port": proxy_port}
    for name, value in proxy.items():
        options.set_preference(f"network.proxy.{name}", value)
    options.set_preference("network.dns.disabled", True)
    return options


@contextlib.contextmanager
def firefox():
    """A browser that stays offline: its proxy is a port of ours on which nothing listens."""
    folder = program("geckodriver").parent
    # Firefox's package does not look in its own environment for GTK and the other libraries.
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder.parent / "lib")}
    service = webdriver.FirefoxService(str(folder / "geckodriver"), env=environment)
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        options = firefox_options(folder, proxy.getsockname()[1])
        with webdriver.Firefox(options, service) as driver:
            yield Browser(driver)


class Browser:
    """`errors` and `requests` are those of the page that was opened last."""

    def __init__(self, driver):
        self.driver, self.address = driver, None
        self.errors, self.requests = [], []
        driver.script.add_preload_script(REPORT_BLOCKED)
        driver.script.add_console_message_handler(self._logged)
        driver.script.add_javascript_error_handler(self._logged)
        driver.network.add_event_handler("before_request", self._requested)

    def _logged(self, entry):
        if entry.level in ("warn", "error"):
            self.errors.append(entry.text)

    def _requested(self, event):
        address = event["request"]["url"]
        if address != self.address and not address.startswith("data:"):
            self.requests.append(address)

    def open(self, path, width=1280, height=900):
        self.driver.get("about:blank")
        self.driver.set_window_size(width, height)
        self.address, self.errors, self.requests = path.resolve().as_uri(), [], []
        self.driver.get(self.address)
        self.settle()
        return self

    def settle(self):
        self.driver.execute_async_script(AFTER_DRAWING)

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return [element.get_property("textContent") for element in self.all(selector)]

    def wait_for(self, condition):
        return WebDriverWait(self.driver, 20, 0.05).until(lambda _: condition())

    def pointer(self, element, across=0.5, down=0.5):
        """Actions that begin with a move to the given fractions of an element's size."""
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        self.settle()
        x, y = (across - 0.5) * element.rect["width"], (down - 0.5) * element.rect["height"]
        return ActionChains(self.driver, 60).move_to_element_with_offset(element, int(x), int(y))

    def point_at(self, element, across=0.5, down=0.5):
        self.pointer(element, across, down).pause(0.1).perform()
        self.settle()
