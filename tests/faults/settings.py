"""The site's settings, with fault injection in workers."""

from tallyboard.settings import *  # noqa: F403
from tallyboard.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.faults.injection.FaultInjectionConfig"]
