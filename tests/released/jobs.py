"""A generated site with a finished and a queued job of every kind, made through the public interfaces only."""

import json
import re
import subprocess
import time

from tests.support.archives import build_zip
from tests.support.live_site import LiveSite, wait_until

COMPETITION = "/api/v1/competitions/emoji"
PHASE = f"{COMPETITION}/subtasks/english/phases/trial"
SETUP = "/competitions/emoji/manage/setup"
GOLD, TEXT = b"0\n1\n2\n" * 4, b"red heart\ntears of joy\nfire\n" * 4
ENV = {"EMAIL_URL": "memorymail://", "TALLYBOARD_METRICS_TOKEN": "generated"}
PASSWORD = "correct horse battery"


def build_competition_files(slug):
    trial = {"gold": "gold.txt", "test_text": "text.txt"}
    subtask = {"slug": "english", "train": {"text": "text.txt", "labels": "gold.txt"}, "phases": {"trial": trial}}
    definition = {"format": 1, "slug": slug, "title": "Generated", "phases": [{"slug": "trial", "opens": "2020-01-01"}]}
    definition["subtasks"] = [subtask, {"slug": "spanish", "phases": {"trial": {"gold": "gold.txt"}}}]
    return {"tallyboard.yaml": json.dumps(definition).encode(), "gold.txt": GOLD, "text.txt": TEXT}


def post_form(site, path, files=None, **fields):
    path = site.http.get(path, follow_redirects=True).url
    response = site.http.post(path, data=fields | {"csrfmiddlewaretoken": site.http.cookies["csrftoken"]}, files=files)
    assert response.status_code == 302, response.text


def start_every_job(site, headers, subtask, run_index):
    """Returns the API paths that report on the jobs, each with the name of a user who may request it."""

    def post(user, path, **options):
        return site.http.post(path, headers=headers[user], **options).raise_for_status().json()

    run = {"file": GOLD[: -2 * run_index] + b"0\n" * run_index}
    archive = {"file": ("competition.zip", build_zip(build_competition_files(f"imported-{run_index}")))}
    setup_jobs = [
        post("chair", "/api/v1/drafts", data={"template": "emoji-sentiment", "slug": f"template-{run_index}"}),
        post("chair", "/api/v1/drafts", files=archive),
        post("chair", f"{PHASE}/downloads", files={"file": (f"notes-{run_index}.txt", b"Generated notes")}),
    ]
    paths = {f"/api/v1/setup-jobs/{job['id']}": "chair" for job in setup_jobs} | {
        f"/api/v1/submissions/{post('Otters', f'{PHASE}/submissions', files=run)['id']}": "Otters",
        f"/api/v1/checks/{post('Otters', f'{PHASE}/checks', files=run)['id']}": "Otters",
        f"{COMPETITION}/baselines/{post('chair', f'{PHASE}/baselines', json={'name': 'majority'})['id']}": "chair",
    }
    post("chair", f"{COMPETITION}/invitations", json={"recipients": [f"guest{run_index}@example.org"]})
    post("chair", f"{COMPETITION}/announcements", json={"title": f"News {run_index}", "body": "-", "by_email": True})
    post("chair", f"{PHASE}/correction", data={"primary": "accuracy"})
    for path in (f"{COMPETITION}/subtasks/{subtask}/kit", f"{COMPETITION}/checklist", f"{PHASE}/report"):
        site.http.get(path, headers=headers["chair"]).raise_for_status()
    site.http.get(f"{PHASE}/compare?a=1&b={run_index}", headers=headers["chair"])
    post_form(site, f"{SETUP}/subtasks/", {"file": GOLD}, operation="gold")
    post_form(site, f"{SETUP}/schedule/spanish/trial/", {"file": TEXT}, operation="text")
    scoring = {"type": "classification", "primary": ["accuracy", "micro_f1"][run_index - 1], "label_list": "0\n1\n2"}
    post_form(site, f"{SETUP}/subtasks/spanish/", operation="scoring", **scoring)
    return paths


def get_metrics(site, name):
    """Each sample's value, by its labels."""
    text = site.http.get("/metrics", headers={"Authorization": "Bearer generated"}).text
    return {labels: float(value) for labels, value in re.findall(rf"^{name}{{(.*)}} (.*)", text, re.MULTILINE)}


def wait_for_jobs(site):
    wait_until(lambda: not any(get_metrics(site, "tallyboard_queue_depth").values()), timeout=120, interval=0.2)


def create_site_with_jobs(site: LiveSite):
    """Leaves the site stopped. Returns the arguments of `assert_jobs_finish`."""
    with site:
        headers = {"chair": site.import_competition(build_competition_files("emoji"))} | site.add_teams("Otters")
        post_form(site, site.run_command("user", "link", "chair").strip(), password1=PASSWORD, password2=PASSWORD)
        post_form(site, "/accounts/login/", login="chair", password=PASSWORD)
        headers["chair"] = {"Authorization": f"Bearer {create_token(site)}"}
        paths = start_every_job(site, headers, "english", 1)
        wait_for_jobs(site)
    with site:  # the sweep starts the file clean-up at start-up
        time.sleep(3)
        wait_for_jobs(site)
    site.build_command = lambda: [site.executable, "web", "--port", str(site.port)]
    with site:
        paths |= start_every_job(site, headers, "spanish", 2)
    subprocess.run(["timeout", "6", site.executable, "sweep"], env=site.env)
    return {"headers": headers, "paths": paths}


def create_token(site):
    site.http.get("/account/")
    fields = {"name": "Generated", "csrfmiddlewaretoken": site.http.cookies["csrftoken"]}
    return re.search(r"tb_[\w-]+", site.http.post("/account/", data=fields, follow_redirects=True).text)[0]


def assert_jobs_finish(site, headers, paths):
    wait_for_jobs(site)
    for path, user in paths.items():
        assert site.http.get(path, headers=headers[user]).json()["status"] in ("done", "scored"), path
    counts = get_metrics(site, "tallyboard_jobs_total")
    assert not any(count for labels, count in counts.items() if "failed" in labels or "invalid" in labels)
    assert counts['kind="errand",status="done"'] >= 24  # two each of 12 kinds; the upgrade discards sample files
    for slug in ("template-1", "template-2"):  # the checklist finds the template's job by its handler
        checklist = site.http.get(f"/api/v1/competitions/{slug}/checklist", headers=headers["chair"])
        assert "generated gold" in checklist.json()["steps"][0]["detail"]
