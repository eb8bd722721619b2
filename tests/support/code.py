"""Factories for a competition that runs participants' programs."""

from baselines.common.files import encode_lines
from tests.support.archives import build_zip
from tests.support.factories import CompetitionFixture, run_queued_jobs

NUMBERS = [7_340_000 + 37 * index + index % 3 for index in range(40)]
PREAMBLE = """
import os, pathlib, sys, time
input_directory, output_directory = map(pathlib.Path, sys.argv[1:])
numbers = [int(line) for line in (input_directory / "numbers.txt").read_text().split()]
def write_labels(labels):
    (output_directory / "predictions.txt").write_text("\\n".join(map(str, labels)))
"""
CORRECT_SOURCE = "write_labels('odd' if number % 2 else 'even' for number in numbers)\n"


def build_program(source=CORRECT_SOURCE, directory=""):
    return build_zip({f"{directory}predict.py": (PREAMBLE + source).encode()})


def build_code_overrides(rules=None, files=None, subtask=None, **code):
    """Arguments for `build_competition_files`: the trial phase of `english` labels hidden numbers by parity."""
    code = {"input": "hidden/", "sample_input": "sample/", "seconds": 30} | code
    phases = {"trial": {"gold": "parity.txt", "code": code} | (rules or {})}
    default_files = {
        "parity.txt": encode_lines("odd" if number % 2 else "even" for number in NUMBERS),
        "hidden/numbers.txt": encode_lines(map(str, NUMBERS)),
        "sample/numbers.txt": b"1\n2\n3\n",
    }
    return {
        "subtasks": [{"slug": "english", "phases": phases} | (subtask or {})],
        "files": default_files | (files or {}),
    }


class CodeFixture(CompetitionFixture):
    """It needs `settings.ALLOW_CODE`."""

    def __init__(self, **options):
        super().__init__(**build_code_overrides(**options))

    def submit_program(self, source=CORRECT_SOURCE, content=None):
        submission = self.upload(self.captain, content or build_program(source), name="program.zip")
        run_queued_jobs()
        submission.refresh_from_db()
        return submission
