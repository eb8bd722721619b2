import warnings

import pytest
from django.core.cache import cache

from leaderboard.boards.middleware import get_cache_entry
from leaderboard.standings.cache import clear_caches
from tests.support.factories import CompetitionFixture


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """`os.fork` discards its warning when a filter makes it an error, so the warning is recorded and checked here."""
    with warnings.catch_warnings(record=True) as recorded:
        warnings.filterwarnings("always", r".*use of fork\(\)", DeprecationWarning)
        result = yield
    for warning in recorded:
        assert "use of fork()" not in str(warning.message), warning.message
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    return result


@pytest.fixture(autouse=True)
def empty_caches():
    """Rolled-back tests reuse ids and revisions."""
    clear_caches()
    get_cache_entry.cache_clear()
    cache.clear()


@pytest.fixture
def fixture(db):
    return CompetitionFixture()
