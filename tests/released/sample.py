"""A small generated site, and the API responses that a restore must preserve."""

import json

PHASES = "/api/v1/competitions/emoji/subtasks/english/phases"
GOLD = b"0\n0\n1\n1\n2\n2\n"
RUNS = {
    "Otters": b"0\n0\n1\n1\n2\n0\n",
    "Wrens": b"0\n1\n1\n2\n2\n0\n",
    "Moles": b"0\n1\n1\n2\n2\n0\n",
    "Newts": b"7\n",
}


def populate_site(site):
    """A public phase, and a blind one that is published. Returns each user's request headers."""
    phases = [{"slug": slug, "opens": "2020-01-01T00:00:00Z"} for slug in ("trial", "test")]
    phases[1] |= {"results": "blind", "counts": "last"}
    golds = {"trial": {"gold": "trial.txt", "downloads": ["trial.txt"]}, "test": {"gold": "test.txt"}}
    definition = {"format": 1, "slug": "emoji", "title": "Generated 🦦", "phases": phases}
    definition["subtasks"] = [{"slug": "english", "phases": golds}]
    files = {
        "tallyboard.yaml": json.dumps(definition, ensure_ascii=False).encode(),
        "trial.txt": GOLD,
        "test.txt": b"0\n1\n1\n2\n0\n0\n",
    }
    headers = {"chair": site.import_competition(files)} | site.add_teams(*RUNS)
    for phase in golds:
        for team, run in RUNS.items():
            site.wait_for_submission(site.upload(f"{PHASES}/{phase}", headers[team], run), headers[team])
    site.http.post(f"{PHASES}/test/publish", headers=headers["chair"]).raise_for_status()
    return headers


def fetch_snapshot(site, headers):
    def get_json(path):
        return site.http.get(path, headers=headers["chair"]).raise_for_status().json()

    rows = [row for phase in ("trial", "test") for row in get_json(f"{PHASES}/{phase}/leaderboard")["rows"]]
    submissions = [get_json(f"/api/v1/submissions/{pk}") for pk in range(1, 2 * len(RUNS) + 1)]
    return [[row[key] for key in ("rank", "team", "scores")] for row in rows] + [
        [submission[key] for key in ("status", "received_at", "scores")] for submission in submissions
    ]


def assert_restored(site, headers, answers):
    """Tokens work, the snapshot equals `answers`, and the restored gold scores a new upload."""
    assert fetch_snapshot(site, headers) == answers
    submission = site.wait_for_submission(site.upload(f"{PHASES}/trial", headers["Wrens"], GOLD), headers["Wrens"])
    assert submission["scores"]["macro_f1"] == 1


def get_operation_ids(client):
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    return {
        f"{method.upper()} {path}": operation["operationId"]
        for path in paths
        for method, operation in paths[path].items()
    }
