"""Factories for a small competition, its teams and its users."""

import json
from functools import cached_property

from django.core.files.base import ContentFile
from django.test import Client

from baselines.common.files import encode_lines
from competition.accounts.services import add_user, create_token
from competition.definitions.importer import prepare_import
from competition.definitions.source import open_zip
from competition.jobs.leases import run_job
from competition.mail.services import send_due_emails
from competition.models import Status, Visibility, list_job_models
from competition.permissions.viewer import Viewer, find_phase
from competition.schema import DEFINITION_FILE_NAME, parse_definition
from competition.submissions.services import submit_predictions
from competition.teams.services.members import create_team, join_team
from tests.support.archives import build_zip

PAST, FUTURE = "2020-01-01T00:00:00Z", "2099-01-01T00:00:00Z"
PASSWORD = "correct horse battery"
LABELS = "0\t❤\tred_heart\n1\t😂\ttears_of_joy\n2\t🔥\tfire\n".encode()
GOLD = {"trial": list("000011122"), "test": list("01201201200")}


def build_predictions(error_count=0, phase="trial"):
    """The gold, with its first `error_count` labels wrong."""
    return encode_lines((int(label) + (row < error_count)) % 3 for row, label in enumerate(GOLD[phase]))


def build_competition_files(slug="emoji", trial=None, test=None, post=None, files=None, **overrides):
    """Two subtasks with three open phases: trial (public, its gold a download), test (blind) and post (test's gold)."""
    phases = {
        "trial": {"gold": "trial.labels", "downloads": ["trial.labels"]},
        "test": {"gold": "test.labels", "downloads": ["test.text"]},
        "post": {"gold": "test.labels"},
    }
    definition = {
        "format": 1,
        "slug": slug,
        "title": slug.title(),
        "pages": {"Overview": "overview.md"},
        "terms": "terms.md",
        "phases": [
            {"slug": "trial", "opens": PAST} | (trial or {}),
            {"slug": "test", "opens": PAST, "results": "blind"} | (test or {}),
            {"slug": "post", "opens": PAST} | (post or {}),
        ],
        "subtasks": [
            {"slug": language, "labels": "labels.txt", "file": f"{language}.output.txt", "phases": phases}
            for language in ("english", "spanish")
        ],
    }
    return {
        "tallyboard.yaml": json.dumps(definition | overrides).encode(),
        "overview.md": b"Predict the **emoji**.",
        "terms.md": b"Play fair.",
        "labels.txt": LABELS,
        "trial.labels": encode_lines(GOLD["trial"]),
        "test.labels": encode_lines(GOLD["test"]),
        "test.text": encode_lines(f"post number {row}" for row in range(len(GOLD["test"]))),
    } | (files or {})


def run_queued_jobs():
    """Runs queued jobs in this process until none is left, and sends the due emails."""
    while jobs := [
        job for model in list_job_models() for job in model.objects.filter(status=Status.QUEUED).order_by("pk")
    ]:
        for job in jobs:
            run_job(job)
    while send_due_emails():
        pass


class UserClient:
    """A user with two test clients: `page` has a session, and `api` sends an API token."""

    def __init__(self, name, **options):
        self.user = add_user(name, password=PASSWORD, **options)

    @cached_property
    def page(self):
        client = Client()
        client.force_login(self.user)
        return client

    @cached_property
    def api(self):
        return Client(headers={"Authorization": f"Bearer {create_token(self.user, 'tests')}"})


class AnonymousClient:
    def __init__(self):
        self.page, self.api = Client(), Client()


class CompetitionFixture:
    """`captain` and `teammate` are team Otters, and `rival` is team Wrens. `stranger` is an unrelated organizer."""

    def __init__(self, **overrides):
        self.visitor = AnonymousClient()
        self.organizer, self.stranger = (
            UserClient("organizer", may_organize=True),
            UserClient("stranger", may_organize=True),
        )
        self.captain, self.teammate, self.rival = UserClient("captain"), UserClient("teammate"), UserClient("rival")
        self.competition = self.import_competition(self.organizer, **overrides)
        self.otters = create_team(self.get_viewer(self.captain), "Otters", accept_terms=True)
        self.wrens = create_team(self.get_viewer(self.rival), "Wrens", accept_terms=True)
        join_team(self.get_viewer(self.teammate), self.otters, accept_terms=True)

    def import_competition(self, owner, **overrides):
        return import_competition(open_zip(build_zip(build_competition_files(**overrides))), owner=owner.user)

    def get_viewer(self, user_client):
        return Viewer.from_slug(user_client.user, self.competition.slug)

    def get_phase(self, slug="trial", subtask="english"):
        return find_phase(self.organizer.user, self.competition.slug, subtask, slug)[1]

    def add_team(self, name):
        user_client = UserClient(f"captain{self.competition.teams.count()}")
        create_team(self.get_viewer(user_client), name, accept_terms=True)
        return user_client

    def upload(self, user_client, content, phase="trial", subtask="english", name="run.txt"):
        (submission,) = submit_predictions(
            self.get_viewer(user_client), [self.get_phase(phase, subtask)], ContentFile(content, name=name)
        )
        return submission

    def submit_run(self, user_client, error_count=0, phase="trial", subtask="english"):
        content = build_predictions(error_count, "trial" if phase == "trial" else "test")
        submission = self.upload(user_client, content, phase, subtask)
        run_queued_jobs()
        submission.refresh_from_db()
        return submission

    def get_board(self, user_client, phase="trial", subtask="english"):
        return user_client.api.get(f"{get_phase_api_path(phase, subtask)}/leaderboard").json()


def get_phase_api_path(phase="trial", subtask="english"):
    return f"/api/v1/competitions/emoji/subtasks/{subtask}/phases/{phase}"


def get_board_path(phase="trial", subtask="english"):
    return f"/competitions/emoji/leaderboard/{subtask}/{phase}/"


def build_upload(content, name="run.txt"):
    return ContentFile(content, name=name)


def post_json(user_client, path, **body):
    return user_client.api.post(path, body, content_type="application/json")


def import_competition(source, *, owner, slug=None, visibility=Visibility.PUBLIC):
    source = source.get_directory_containing(DEFINITION_FILE_NAME)
    with prepare_import(source, parse_definition(source.read_bytes(DEFINITION_FILE_NAME)), slug) as importer:
        return importer.save(owner, visibility)
