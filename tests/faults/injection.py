"""Reading a file named `slow-3` takes three seconds, and reading `poison` kills the process."""

import os
import signal
import time

from django.apps import AppConfig


class FaultInjectionConfig(AppConfig):
    name = "tests.faults"

    def ready(self):
        from competition.models import StoredFile

        read = StoredFile.read

        def read_with_faults(file):
            if file.name == "poison":
                os.kill(os.getpid(), signal.SIGKILL)
            if file.name.startswith("slow-"):
                time.sleep(float(file.name.removeprefix("slow-")))
            return read(file)

        StoredFile.read = read_with_faults
