"""TLS, logins, rights and limits."""

import pytest

pytest.register_assert_rewrite("security.asking", "security.logins", "security.rights")
