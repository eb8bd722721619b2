"""The site's settings, with a temporary home directory."""

import atexit
import os
import shutil
import tempfile
from urllib.parse import urlsplit

os.environ["TALLYBOARD_HOME"] = tempfile.mkdtemp(prefix="tallyboard-test-")
atexit.register(shutil.rmtree, os.environ["TALLYBOARD_HOME"], ignore_errors=True)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
if (url := os.environ.get("REDIS_URL")) and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
    # Each worker gets its own Redis database, because tests flush it.
    os.environ["REDIS_URL"] = urlsplit(url)._replace(path=worker.removeprefix("gw")).geturl()

from tallyboard.settings import *  # noqa: F403
from tallyboard.settings import DATABASES, EMBEDDED_DATABASE, HOME

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # otherwise each test client lists every static file
if EMBEDDED_DATABASE:
    DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}  # a file, so that concurrency tests can use threads
