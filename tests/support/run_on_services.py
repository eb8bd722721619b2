"""Runs the site's tests on temporary PostgreSQL, Redis and S3 servers. Arguments go to pytest."""

import os
import subprocess
import sys

from tests.support.servers import run_servers

SITE_TESTS = ["tests/competition", "tests/leaderboard", "tests/routes", "tests/tallyboard"]
# These start their own embedded site, or need none.
EMBEDDED_TESTS = [
    f"tallyboard/test_{name}.py"
    for name in ("analysis_commands", "client", "file_formats", "mail_transport", "serve", "slow_clients")
]
# These test parsing and the sandbox, which do not depend on the database.
FILE_TESTS = [
    "competition/bundles",
    "competition/evaluation/test_custom_scorers.py",
    "competition/definitions/test_templates.py",
    "competition/gold",
    "competition/setup/test_audit.py",
    "competition/setup/test_input_errors.py",
    "competition/setup/test_text_files.py",
    "competition/setup/test_value_columns.py",
    "competition/starter_kits",
    "competition/test_item_scorers.py",
    "competition/test_task_types.py",
]
IGNORE_OPTIONS = [f"--ignore=tests/{path}" for path in EMBEDDED_TESTS + FILE_TESTS]

if __name__ == "__main__":
    with run_servers() as servers:
        arguments = sys.argv[1:] or [*SITE_TESTS, "--numprocesses=auto", "--maxprocesses=8", *IGNORE_OPTIONS]
        sys.exit(subprocess.call([sys.executable, "-m", "pytest", *arguments], env=os.environ | servers.get_env()))
