"""Real Kafka clients behind one interface. driver.py has the protocol, plugin.py the fixtures."""

import pytest

pytest.register_assert_rewrite(
    "clients.driver", "clients.scenarios", "clients.scene", "clients.tools"
)
