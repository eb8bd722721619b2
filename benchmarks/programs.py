"""Times a trivial program from upload to score on a real site, against running it by hand.

Usage: python -m benchmarks.programs [--large]

With --large, it also runs a 2 GB program on a 5 GB input, which needs 25 GB of disk.
"""

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import django

from benchmarks.references import measure_against_s
from benchmarks.timing import measure_median_seconds, measure_seconds
from tests.support.live_site import LiveSite

PHASE_PATH = "/api/v1/competitions/emoji/subtasks/english/phases/trial"
BURST_SIZE = 49
GIGABYTE = 2**30


def submit_program(site, headers, program):
    submission = site.wait_for_submission(site.upload(PHASE_PATH, headers, program), headers, interval=0.01)
    assert submission["status"] == "scored", submission


def measure_overhead(site, program, source):
    teams = list(site.add_teams(*(f"team{index}" for index in range(BURST_SIZE))).values())
    command = [sys.executable, "-c", source, site.directory / "competition-chair/hidden", site.directory]

    def measure_by_hand():
        return measure_seconds(lambda: subprocess.run(command, check=True))

    def submit_burst():
        with ThreadPoolExecutor(BURST_SIZE) as pool:
            ids = list(pool.map(lambda headers: site.upload(PHASE_PATH, headers, program), teams))
        assert all(site.wait_for_submission(*pair)["status"] == "scored" for pair in zip(ids, teams, strict=True))

    measure_median_seconds(lambda: submit_program(site, teams[0], program), 6)  # each worker loads its modules
    seconds, ratio = measure_against_s(
        lambda: measure_seconds(lambda: submit_program(site, teams[0], program)) - measure_by_hand(), 21
    )
    print(f"One program, less its run by hand: {1000 * seconds:.0f} ms = {ratio:.2f} S")
    seconds, ratio = measure_against_s(lambda: measure_seconds(submit_burst), 3)
    print(f"{BURST_SIZE} programs at once: {seconds:.1f} s = {ratio:.0f} S")


def measure_large_files(site, source):
    directory = site.directory / "competition-chair"
    with (directory / "hidden/large.bin").open("wb") as file:
        file.truncate(5 * GIGABYTE)
    seconds = measure_seconds(lambda: site.run_command("import", directory, "--owner", "chair", "--slug", "large"))
    print(f"Import with a 5 GB input: {seconds:.0f} s")
    check = "\nassert sum(map(os.path.getsize, ['weights.bin', input_directory / 'large.bin'])) == 7 * 2**30"
    with zipfile.ZipFile(path := site.directory / "program.zip", "w") as archive:
        archive.writestr("predict.py", source + check)
        with archive.open("weights.bin", "w", force_zip64=True) as member:
            for _ in range(2048):
                member.write(bytes(2**20))
    (headers,) = site.add_teams("large-team", competition="large").values()
    env = site.env | {"TALLYBOARD_URL": site.url, "TALLYBOARD_TOKEN": headers["Authorization"].split()[1]}
    command = [site.executable, "submit", "large", path, "--phase", "trial"]
    seconds = measure_seconds(lambda: subprocess.check_call(command, env=env))
    print(f"A 2 GB program, from upload to score: {seconds:.0f} s")
    pids = subprocess.check_output(["pgrep", "-g", str(site.process.pid)], text=True).split()
    peaks = (int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) for pid in pids)
    print(f"The highest peak memory of a site's process: {max(peaks) / 1024:.0f} MiB")


def main():
    from tests.support.code import CORRECT_SOURCE, PREAMBLE, build_code_overrides, build_program
    from tests.support.factories import build_competition_files

    with tempfile.TemporaryDirectory() as directory, LiveSite(directory, TALLYBOARD_ALLOW_CODE="1") as site:
        site.import_competition(build_competition_files(**build_code_overrides()))
        measure_overhead(site, build_program(), PREAMBLE + CORRECT_SOURCE)
        if "--large" in sys.argv:
            measure_large_files(site, PREAMBLE + CORRECT_SOURCE)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    main()
