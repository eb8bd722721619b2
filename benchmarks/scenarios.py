"""The latencies that users of a running site see. Each `time_` method yields (title, result) rows."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle

import httpx2
from playwright.sync_api import sync_playwright

from benchmarks.competition_data import SIZES, TYPICAL_SIZE, build_competition_files, generate_runs
from benchmarks.crawler import crawl_pages
from benchmarks.references import measure_against_f, measure_against_s, run_minimal_server
from benchmarks.timing import measure_median_seconds, measure_seconds, run_load_test, wait_for_idle_cpu
from tests.support.live_site import COMMAND, wait_until

COMPETITION_PATH = "/competitions/bench"
BOARD_PAGE = f"{COMPETITION_PATH}/leaderboard/n{TYPICAL_SIZE}/test/"
OVERALL_PAGE = f"{COMPETITION_PATH}/overall/test/"
RANKING_PAGE = f"{COMPETITION_PATH}/manage/rankings/n{TYPICAL_SIZE}/test/"
START_PATHS = [BOARD_PAGE, f"{BOARD_PAGE}compare/", RANKING_PAGE, "/"]  # the largest phase first


def get_phase_path(item_count=TYPICAL_SIZE):
    return f"/api/v1/competitions/bench/subtasks/n{item_count}/phases/test"


def time_against_s(function, repeat_count=9):
    return measure_against_s(lambda: measure_seconds(function), repeat_count)


def format_timing(duration, ratio):
    return f"{1000 * duration:,.0f} ms = {ratio:,.2f} S"


class Scenarios:
    def __init__(self, site, team_count):
        self.site, self.team_count = site, team_count
        self.organizer = site.import_competition(build_competition_files())
        self.credentials = json.loads(
            subprocess.check_output([sys.executable, "-m", "benchmarks.seed", str(team_count)], env=site.env)
        )
        self.team_headers = cycle({"Authorization": f"Bearer {token}"} for token in self.credentials["tokens"])

    def create_client(self, role):
        return httpx2.Client(
            base_url=self.site.url, cookies={"sessionid": self.credentials["sessions"][role]}, timeout=60
        )

    def upload_and_wait(self, run, item_count=TYPICAL_SIZE):
        headers = next(self.team_headers)
        submission_id = self.site.upload(get_phase_path(item_count), headers, run)
        assert self.site.wait_for_submission(submission_id, headers, interval=0.004)["status"] == "scored"
        self.site.http.get(f"{get_phase_path(item_count)}/leaderboard").raise_for_status()

    def time_uploads(self):
        for item_count in SIZES:
            runs = cycle(generate_runs(item_count, 5, seed=1))
            upload = lambda runs=runs, item_count=item_count: self.upload_and_wait(next(runs), item_count)  # noqa: E731
            measure_median_seconds(upload, 6)  # each process reads the gold and the board once
            yield f"Upload to score on the board, API, {item_count:,} lines", format_timing(*time_against_s(upload, 31))
        run = generate_runs(TYPICAL_SIZE, 5, seed=1)[0]
        yield "The same through the page, 50,000 lines", format_timing(*time_against_s(self.build_page_upload(run), 31))
        (file := self.site.directory / "run.txt").write_bytes(run)
        env = os.environ | {"TALLYBOARD_URL": self.site.url, "TALLYBOARD_TOKEN": self.credentials["tokens"][1]}
        for name, *arguments in (("submit", str(file)), ("board",)):
            command = [COMMAND, name, "bench", *arguments, "--subtask", f"n{TYPICAL_SIZE}"]
            timing = time_against_s(partial(subprocess.check_output, command, env=env))
            yield f"`tallyboard {name}`, whole process", format_timing(*timing)

    def build_page_upload(self, run):
        browser, url = self.create_client("team"), f"{COMPETITION_PATH}/submit/"
        form = browser.get(url).text
        fields = {
            "csrfmiddlewaretoken": browser.cookies["csrftoken"],
            "phase": re.findall(r'name="phase" value="(\d+)', form)[1],
        }

        def upload():
            page = browser.post(
                url, data=fields, files={"file": run}, headers={"HX-Request": "true"}
            ).raise_for_status()
            while delay := re.search(r'id="history"[^>]*load delay:(\d+)ms', page.text):
                time.sleep(int(delay[1]) / 1000)
                page = browser.get(url)

        return upload

    def time_burst(self):
        def upload_concurrently():
            jobs = [(next(self.team_headers), run) for run in generate_runs(TYPICAL_SIZE, 49, seed=2)]
            with ThreadPoolExecutor(49) as pool:
                accepted = list(pool.map(lambda job: (self.site.upload(get_phase_path(), *job), job[0]), jobs))
            submissions = [self.site.wait_for_submission(*upload, interval=0.02) for upload in accepted]
            assert all(submission["status"] == "scored" for submission in submissions)
            self.site.http.get(f"{get_phase_path()}/leaderboard").raise_for_status()

        generate_runs(TYPICAL_SIZE, 49, seed=2)
        yield "49 uploads at once, all on the board", format_timing(*time_against_s(upload_concurrently, 5))

    def time_boards(self):
        api = f"{self.site.url}{get_phase_path()}/leaderboard"

        def load_during_uploads():
            with ThreadPoolExecutor(4) as pool:
                load_test, start = pool.submit(run_load_test, api, 5), time.monotonic()
                for index, run in enumerate(generate_runs(TYPICAL_SIZE, 49, seed=2)):
                    time.sleep(max(0, start + index / 10 - time.monotonic()))
                    pool.submit(self.site.upload, get_phase_path(), next(self.team_headers), run)
            return load_test.result()

        loads = {
            "Public board, API": partial(run_load_test, api),
            "Public board, page": partial(run_load_test, self.site.url + BOARD_PAGE),
            "Public board under 10 uploads a second": load_during_uploads,
        }
        with run_minimal_server(self.site.env) as url:
            yield "F", f"{run_load_test(url)[0]:,.0f} a second"
            for name, measure in loads.items():
                measure()  # each process reads the board once
                rate, ratio, p99 = measure_against_f(measure, url)
                yield name, f"{rate:,.0f} a second = {ratio:.2f} F; p99 {1000 * p99:.0f} ms"

    def time_pages(self):
        timings = {}
        for role in ("team", "organizer"):
            browser = self.create_client(role)
            paths = crawl_pages(browser, START_PATHS)
            wait_for_idle_cpu()  # opening a report or a comparison starts a worker
            for path in paths:
                timings[role, path] = time_against_s(
                    lambda browser=browser, path=path: browser.get(path).raise_for_status(), 5
                )
        by_ratio = sorted(timings, key=lambda page: timings[page][1])
        yield (
            f"Other pages, signed in: the median of {len(timings)}",
            format_timing(*timings[by_ratio[len(timings) // 2]]),
        )
        yield (
            "The slowest of them",
            f"{format_timing(*timings[by_ratio[-1]])} (`{by_ratio[-1][1].removeprefix(COMPETITION_PATH)}`)",
        )
        browser, runs = self.create_client("team"), cycle(generate_runs(TYPICAL_SIZE, 9, seed=4))

        def time_after_upload(path):
            headers = next(self.team_headers)
            self.site.wait_for_submission(self.site.upload(get_phase_path(), headers, next(runs)), headers)
            return measure_seconds(lambda: browser.get(path).raise_for_status())

        for name, path in (("board", BOARD_PAGE), ("overall board", OVERALL_PAGE)):
            yield (
                f"The {name}, signed in, just after an upload",
                format_timing(*measure_against_s(partial(time_after_upload, path))),
            )

    def time_chromium(self):
        measure = """() => {
            const loads = [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")];
            return [performance.getEntriesByName("first-contentful-paint")[0]?.startTime, loads.length,
                    loads.reduce((bytes, entry) => bytes + entry.transferSize, 0)];
        }"""

        def visit_page(path):
            with browser.new_page() as page:  # with an empty cache
                wait_for_idle_cpu()
                page.goto(self.site.url + path)
                wait_until(lambda: page.evaluate(measure)[0])
                return page.evaluate(measure)

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            boards, references = zip(*((visit_page(BOARD_PAGE), visit_page("/healthz")) for _ in range(7)), strict=True)
        paint_ms, requests, size = sorted(boards)[3]
        yield "Board visible in Chromium, cold", f"{paint_ms:.0f} ms, {requests} requests, {size / 1000:.0f} kB"
        yield "The same for a page of one word", f"{sorted(references)[3][0]:.0f} ms"

    def time_rescoring(self):
        if self.team_count > 500:  # rescoring is linear in the team count, and would dominate the run
            return
        url = f"{get_phase_path()}/correction"

        def rescore():
            self.site.http.post(
                url,
                files={"gold": generate_runs(TYPICAL_SIZE, 1, seed=3)[0]},
                headers=self.organizer,
            ).raise_for_status()
            wait_until(lambda: self.site.http.get(url, headers=self.organizer).json()["status"] == "done", 900, 0.25)

        submissions = self.site.http.get(
            "/api/v1/competitions/bench/submissions?limit=1", headers=self.organizer
        ).json()
        yield (
            "Rescoring every submission",
            f"{format_timing(*time_against_s(rescore, 1))} (about {submissions['count']:,})",
        )
