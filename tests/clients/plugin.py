"""The pytest fixtures that run real clients."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from clients.builds import COMMANDS
from clients.driver import Consumer, Driver, Guest
from clients.table import CLIENTS
from clients.tools import Tools


def running_drivers(tmp_path_factory):
    """For a fixture. Yields a function from a driver's name to its process."""
    running = {}

    def get(name):
        if name not in running or not running[name].alive:
            log_path = tmp_path_factory.mktemp("driver") / f"{name}.log"
            running[name] = Driver(COMMANDS[name](), log_path)
        return running[name]

    yield get
    for driver in running.values():
        driver.stop()


@pytest.fixture(scope="session")
def drivers(tmp_path_factory):
    """Each process lasts as long as the test worker."""
    yield from running_drivers(tmp_path_factory)


class Clients:
    """Opens consumers and other guests for one test."""

    def __init__(self, drivers):
        self._drivers = drivers
        self.opened = []

    def consumer(self, client, bootstrap, **options):
        """`client` is a name in CLIENTS, and the options are those in driver.OPTIONS."""
        found = CLIENTS[client]
        options = {"protocol": found.protocol} | options
        self.opened.append(Consumer(self._drivers(found.driver), found.kind, bootstrap, **options))
        return self.opened[-1]

    def guest(self, driver, kind, bootstrap, **options):
        """Runs the Java class `kind`, such as a framework's application."""
        self.opened.append(Guest(self._drivers(driver), kind, bootstrap, **options))
        return self.opened[-1]


@pytest.fixture(scope="session")
def tools(drivers):
    return Tools(drivers("java4"))


@pytest.fixture
def clients(drivers, sandbox):
    """Asks for the sandbox so that consumers close before the proxy and the topics go."""
    opener = Clients(drivers)
    yield opener
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(Guest.close, opener.opened))
