"""After any sequence of actions, the cached board equals that of a simple reference model."""

import random
from dataclasses import dataclass
from functools import cache

import pytest
from sklearn.metrics import f1_score

from baselines.common.files import encode_lines
from competition.evaluation.versions import find_pending_correction
from competition.jobs.leases import run_job
from competition.models import Submission
from tests.support.factories import GOLD, CompetitionFixture, build_upload, get_phase_api_path, post_json

PHASE_URL = get_phase_api_path("test")
PRIVATE_ROWS = [0, 1, 2, 3, 4]
PUBLIC_ROWS = [5, 6, 7, 8, 9, 10]


@dataclass
class Upload:
    pk: int
    team: str
    labels: list
    finished: bool = False
    contrastive: bool = False


class ReferenceModel:
    """Performs each action through the API, and records its effect in plain attributes."""

    def __init__(self, seed, counts):
        self.rng, self.counts, self.gold, self.proposed_gold = random.Random(seed), counts, GOLD["test"], None
        rules = {"counts": counts, "private": {"file": "private.txt"}}
        self.fixture = CompetitionFixture(
            test=rules, files={"private.txt": encode_lines(row + 1 for row in PRIVATE_ROWS)}
        )
        self.clients = {"Otters": self.fixture.captain, "Wrens": self.fixture.rival}
        self.clients |= {name: self.fixture.add_team(name) for name in ("Moles", "Newts")}
        self.runs = [self.generate_labels(is_truncated=run < 3) for run in range(7)]  # few, so that ties happen
        self.uploads, self.chosen, self.rulings, self.withdrawn = [], {}, {}, set()

    def generate_labels(self, is_truncated):
        """A truncated list lacks the last label, so that corrections change which uploads are valid."""
        labels = [label if self.rng.random() < 0.6 else self.rng.choice("012") for label in GOLD["test"]]
        return labels[:-1] if is_truncated else labels

    def list_valid_uploads(self):
        return [upload for upload in self.uploads if upload.finished and len(upload.labels) == len(self.gold)]

    def upload_run(self):
        team = self.rng.choice(list(self.clients))
        labels = self.rng.choice([*self.runs, ["0"]])
        response = self.clients[team].api.post(f"{PHASE_URL}/submissions", {"file": build_upload(encode_lines(labels))})
        assert (response.status_code == 403) == (team in self.withdrawn or self.rulings.get(team) == "disqualified")
        if response.status_code == 202:
            self.uploads.append(Upload(response.json()["id"], team, labels))

    def score_upload(self):
        if pending := [upload for upload in self.uploads if not upload.finished]:
            upload = self.rng.choice(pending)
            run_job(Submission.objects.get(pk=upload.pk))
            upload.finished = True

    def choose_role(self):
        if self.counts == "chosen" and self.list_valid_uploads():
            upload, role = (
                self.rng.choice(self.list_valid_uploads()),
                self.rng.choice(["primary", "contrastive", "none"]),
            )
            post_json(self.clients[upload.team], f"/api/v1/submissions/{upload.pk}/role", role=role)
            upload.contrastive = role == "contrastive"
            if role == "primary" or self.chosen.get(upload.team) is upload:
                self.chosen[upload.team] = upload if role == "primary" else None

    def set_standing(self):
        team = self.rng.choice(list(self.clients))
        self.rulings[team] = self.rng.choice(["ranked", "ranked", "unranked", "disqualified"])
        post_json(
            self.fixture.organizer, f"{PHASE_URL}/rulings", team=team, standing=self.rulings[team], reason="A reason."
        )

    def toggle_withdrawal(self):
        team, is_withdrawn = self.rng.choice(list(self.clients)), self.rng.random() < 0.3
        if post_json(self.clients[team], f"{PHASE_URL}/withdrawal", withdrawn=is_withdrawn).status_code == 200:
            self.withdrawn = self.withdrawn | {team} if is_withdrawn else self.withdrawn - {team}

    def advance_correction(self):
        """Perform one step of a correction, so that other actions interleave with it."""
        pending = find_pending_correction(self.fixture.get_phase("test"))
        if pending is None:
            self.proposed_gold = self.generate_labels(is_truncated=self.rng.random() < 0.4)
            self.fixture.organizer.api.post(
                f"{PHASE_URL}/correction", {"gold": build_upload(encode_lines(self.proposed_gold))}
            )
        elif pending.status == "queued":
            run_job(pending)
        else:
            drop_count = self.fixture.organizer.api.get(f"{PHASE_URL}/correction").json()["dropped_teams"]
            post_json(self.fixture.organizer, f"{PHASE_URL}/correction/switch?confirm_dropped_teams={drop_count}")
        if not find_pending_correction(self.fixture.get_phase("test")):
            self.gold = self.proposed_gold

    def compute_f1(self, upload, items):
        items = [row for row in items if row < len(self.gold)]
        gold, labels = [self.gold[row] for row in items], [upload.labels[row] for row in items]
        return compute_macro_f1(tuple(gold), tuple(labels))

    def compute_expected_board(self, items):
        board_runs = []
        for team in self.clients:
            team_uploads = [upload for upload in self.list_valid_uploads() if upload.team == team]
            if not team_uploads or team in self.withdrawn or self.rulings.get(team) == "disqualified":
                continue
            if self.counts == "best":
                counted = max(team_uploads, key=lambda upload: self.compute_f1(upload, PUBLIC_ROWS))
            else:
                chosen_uploads = [candidate for candidate in team_uploads if candidate is self.chosen.get(team)]
                candidates = chosen_uploads or [candidate for candidate in team_uploads if not candidate.contrastive]
                counted = candidates[-1] if candidates else None
            if counted:
                board_runs.append((counted, self.rulings.get(team, "ranked")))
            board_runs += [
                (upload, "contrastive") for upload in team_uploads if upload.contrastive and upload is not counted
            ]
        scores = [self.compute_f1(upload, items) for upload, kind in board_runs if kind == "ranked"]
        board = []
        for upload, kind in sorted(board_runs, key=lambda row: (-self.compute_f1(row[0], items), row[0].pk)):
            score = self.compute_f1(upload, items)
            board.append(
                (1 + sum(other > score for other in scores) if kind == "ranked" else None, upload.team, kind, score)
            )
        return board

    def fetch_board(self, user_client, split=""):
        rows = user_client.api.get(f"{PHASE_URL}/leaderboard?split={split}").json()["rows"]
        return [(row["rank"], row["team"], row["kind"], round(row["scores"]["macro_f1"], 9)) for row in rows]


@cache
def compute_macro_f1(gold, labels):
    return round(f1_score(gold, labels, labels=sorted(set(gold)), average="macro", zero_division=0), 9)


@pytest.mark.parametrize("counts", ["best", "last", "chosen"])
@pytest.mark.parametrize("seed", range(3))
def test_board_equals_reference_model_after_every_action(db, seed, counts):
    model = ReferenceModel(f"{seed} {counts}", counts)
    steps = [
        model.upload_run,
        model.score_upload,
        model.choose_role,
        model.advance_correction,
        model.set_standing,
        model.toggle_withdrawal,
    ]
    for step in model.rng.choices(steps, [6, 5, 3, 2, 1, 1], k=80):
        step()
        assert model.fetch_board(model.fixture.organizer) == model.compute_expected_board(PUBLIC_ROWS), step.__name__
        assert model.fetch_board(model.fixture.organizer, "private") == model.compute_expected_board(PRIVATE_ROWS), (
            step.__name__
        )
    for _ in model.uploads:
        model.score_upload()
    model.fixture.organizer.api.delete(f"{PHASE_URL}/correction")
    assert post_json(model.fixture.organizer, f"{PHASE_URL}/publish?confirm=true").status_code == 200
    assert model.fetch_board(model.fixture.visitor) == model.compute_expected_board(PRIVATE_ROWS) != []
