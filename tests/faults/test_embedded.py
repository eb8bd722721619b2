"""`tallyboard serve` on SQLite and the embedded queue."""

import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from competition.jobs.leases import RETRIES_EXHAUSTED_MESSAGE, TIMEOUT_MESSAGE
from tests.faults.load_generator import FAULT_INJECTION_ENV, LoadGenerator, build_run
from tests.support.code import CORRECT_SOURCE, build_code_overrides, build_program
from tests.support.factories import build_competition_files, get_phase_api_path
from tests.support.live_site import LiveSite, wait_until

SHORT_LEASE_ENV = FAULT_INJECTION_ENV | {"TALLYBOARD_LEASE_SECONDS": "2"}
PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def get_detail(generator, submission):
    return generator.site.wait_for_submission(submission, generator.organizer)["detail"]


def test_poison_file_fails_only_its_job_and_costs_no_attempt(tmp_path):
    with LiveSite(tmp_path, **SHORT_LEASE_ENV) as site:
        generator = LoadGenerator(site, team_count=8, limit=50)
        with generator.run_burst(interval=1):
            poison_id = generator.upload("team-0", "poison")
            assert get_detail(generator, poison_id) == RETRIES_EXHAUSTED_MESSAGE
        while generator.upload("team-0"):
            pass
        generator.wait_for_scoring()
        generator.assert_consistent(failed=[poison_id])
        assert [team for team, _ in generator.accepted.values()].count("team-0") == 51


def test_slow_files_block_no_other_team_and_time_out(tmp_path):
    with LiveSite(tmp_path, **SHORT_LEASE_ENV, TALLYBOARD_JOB_SECONDS="live=8") as site:
        generator = LoadGenerator(site, team_count=4)
        with ThreadPoolExecutor(10) as pool:
            slow_ids = sorted(pool.map(generator.upload, ["team-0"] * 10, ["slow-600"] * 10))
        for team in ("team-1", "team-2", "team-3"):
            assert site.wait_for_submission(generator.upload(team), generator.organizer)["status"] == "scored"
        assert sorted(map(generator.get_status, slow_ids)) == ["queued"] * 9 + ["running"]
        assert get_detail(generator, slow_ids[0]) == TIMEOUT_MESSAGE.format(8)
        wait_until(lambda: generator.get_status(slow_ids[1]) == "running")


def test_supervisor_restarts_killed_children_and_leaves_no_orphans(tmp_path):
    with LiveSite(tmp_path, **SHORT_LEASE_ENV) as site:
        generator = LoadGenerator(site, team_count=12)
        with generator.run_burst("slow-0.2"):
            for child in psutil.Process(site.process.pid).children():
                child.kill()
            generator.wait_for_uploads()
            descendants = psutil.Process(site.process.pid).children(recursive=True)
            site.process.kill()
            wait_until(lambda: not any(map(is_alive, descendants)), timeout=15)
            site.__enter__()
        generator.assert_consistent()


def test_killed_code_worker_stops_its_program_and_charges_once(tmp_path):
    phase_path, program = get_phase_api_path(), build_program("time.sleep(2)\n" + CORRECT_SOURCE)
    with LiveSite(tmp_path, **SHORT_LEASE_ENV, TALLYBOARD_ALLOW_CODE="1") as site:
        site.import_competition(build_competition_files(**build_code_overrides(rules={"limit": {"total": 2}})))
        (headers,) = site.add_teams("otters").values()
        submission_id, supervisor = site.upload(phase_path, headers, program), psutil.Process(site.process.pid)

        def find_program():
            with suppress(psutil.NoSuchProcess):
                return next(
                    (child for child in supervisor.children(recursive=True) if child.cmdline()[1:2] == ["predict.py"]),
                    None,
                )

        process = wait_until(find_program)
        next(parent for parent in process.parents() if parent.ppid() == supervisor.pid).kill()
        wait_until(lambda: not is_alive(process), timeout=1.5)
        assert site.wait_for_submission(submission_id, headers)["scores"]["accuracy"] == 1
        responses = [
            site.http.post(f"{phase_path}/submissions", files={"file": program}, headers=headers) for _ in range(2)
        ]
        assert [response.status_code for response in responses] == [202, 429]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_burst_loses_no_message(tmp_path):
    with LiveSite(
        tmp_path, **FAULT_INJECTION_ENV, TALLYBOARD_LEASE_SECONDS="600"
    ) as site:  # so that the sweep resends nothing
        generator = LoadGenerator(site, team_count=20)
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(generator.upload, list(generator.teams) * 10))
        generator.wait_for_scoring()
        generator.assert_consistent()


class SiteOnSmallDisk(LiveSite):
    """The home directory is an 8 MB tmpfs in a private mount namespace."""

    def build_command(self):
        home = self.directory / "disk"
        home.mkdir()
        mount = shlex.join(["mount", "-t", "tmpfs", "-o", "size=8m", "none", str(home)])
        serve = shlex.join(["env", f"TALLYBOARD_HOME={home}", f"TMPDIR={home}", *super().build_command()])
        return [*PRIVATE_MOUNTS, "sh", "-c", f"{mount} && exec {serve}"]

    def __enter__(self):
        super().__enter__()
        self.disk = Path(f"/proc/{self.process.pid}/root{self.directory}/disk")
        self.env["TALLYBOARD_HOME"] = str(self.directory / "disk")
        self.launcher = ["nsenter", f"--target={self.process.pid}", "--user", "--mount", "--preserve-credentials"]
        return self


def test_full_disk_returns_503_and_creates_no_submission(tmp_path):
    if subprocess.call([*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "none", tmp_path]):
        pytest.skip("mount namespaces are not available")
    with SiteOnSmallDisk(tmp_path, **FAULT_INJECTION_ENV) as site:
        generator = LoadGenerator(site, team_count=12)
        with generator.run_burst("slow-0.2"):
            with suppress(OSError):
                (site.disk / "filler").write_bytes(bytes(8 << 20))
            for size in (1, 1000):  # the larger one is spooled to disk while it arrives
                response = generator.post_run("team-0", build_run(1) * size)
                assert (response.status_code, "Try again" in response.json()["detail"]) == (503, True)
            time.sleep(2)
            assert generator.fetch_board(site.url)
            (site.disk / "filler").unlink()
        generator.assert_consistent()
