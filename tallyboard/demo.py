"""A competition of generated data. Its runs are uploaded and scored by workers, as real ones are."""

import json
import random
import secrets

from django.core.files.base import ContentFile
from django.db import transaction

from baselines.common.files import encode_lines
from baselines.datasets import generated, itamoji, semeval
from baselines.datasets.competition_folder import build_date_range, get_date_from_today, write_competition
from competition.accounts.services import add_user
from competition.definitions.importer import prepare_import
from competition.definitions.source import open_source
from competition.models import Competition, User, Visibility, list_phases
from competition.permissions.viewer import Viewer
from competition.schema import DEFINITION_FILE_NAME, parse_definition
from competition.starter_kits.services import start_training
from competition.submissions.services import submit_predictions
from competition.teams.services.members import create_team
from scoring.task_types import get_task_type
from tallyboard.config import HOME

DEMO_DIRECTORY = HOME / "demo"
LOGINS_PATH = DEMO_DIRECTORY / "logins.json"
SAMPLE_PATH = DEMO_DIRECTORY / "english.output.txt"
TEAMS = ["Otters", "Wrens", "Moles", "Lynxes", "Herons", "Geckos", "Puffins", "Badgers", "Ibexes", "Newts"]
BASELINES = ["majority", "tfidf-logreg"]
ITALIAN_OVERVIEW = """\
## Italian

The demo adds a subtask after *ITAmoji* (EVALITA 2018). Each line of its files starts with an id, and a run may rank all
25 emojis.
"""


def ensure_demo() -> str:
    """Creates the demo if it is missing, and returns the start-up message with its logins."""
    if not (
        LOGINS_PATH.exists() and Competition.objects.filter(slug=json.loads(LOGINS_PATH.read_text())["slug"]).exists()
    ):
        add_demo()
    logins = json.loads(LOGINS_PATH.read_text())["passwords"]
    login_lines = "".join(f"  Sign in as {name}, password {password}\n" for name, password in logins.items())
    return (
        f"The demo competition has generated data.\n{login_lines}  A file to upload for English, Trial: {SAMPLE_PATH}\n"
    )


def add_demo() -> None:
    passwords = {name: secrets.token_urlsafe(9) for name in ("demo-organizer", "demo-participant")}
    write_demo_folder()
    SAMPLE_PATH.write_bytes(
        encode_lines(generated.generate_run((DEMO_DIRECTORY / "us_trial.labels").read_text().split(), 0.7, "sample"))
    )
    source = open_source(DEMO_DIRECTORY)
    with (
        prepare_import(source, parse_definition(source.read_bytes(DEFINITION_FILE_NAME))) as importer,
        transaction.atomic(),
    ):
        organizer = add_user("demo-organizer", password=passwords["demo-organizer"], may_organize=True)
        participant = add_user("demo-participant", password=passwords["demo-participant"])
        competition = importer.save(organizer, Visibility.PUBLIC)
        captains = [participant, *(add_user(f"demo-{name.lower()}") for name in TEAMS[1:])]
        for captain, name in zip(captains, TEAMS, strict=True):
            create_team(Viewer(captain, competition), name, accept_terms=True)
        LOGINS_PATH.touch(mode=0o600)
        LOGINS_PATH.write_text(json.dumps({"slug": competition.slug, "passwords": passwords}))
    # Generating and storing the runs is slow, so each upload has its own transaction.
    for captain, name in zip(captains, TEAMS, strict=True):
        submit_demo_runs(captain, name, competition)
    for phase in list_phases(competition):
        for name in BASELINES if phase.state == "open" else []:
            start_training(Viewer(organizer, competition), phase, name)


def write_demo_folder() -> None:
    files = semeval.generate_sample_files() | itamoji.generate_sample_files()
    definition = semeval.build_definition(files)
    definition |= {"slug": "demo", "title": "Emoji Prediction (demo)"}
    definition["summary"] = "Predict the emoji of a post in three languages. All data and teams are generated."
    definition["subtasks"].append(itamoji.build_subtask(files))
    trial, train, test, post_evaluation = definition["phases"]
    trial |= build_date_range(-28, 58)  # these three overlap, so that each can be tried today
    train |= build_date_range(-14, 44)
    test |= build_date_range(-1, 31)
    post_evaluation["opens"] = get_date_from_today(30).isoformat()
    write_competition(
        DEMO_DIRECTORY, **definition, overview=[semeval.OVERVIEW, ITALIAN_OVERVIEW], generated=True, files=files
    )


def submit_demo_runs(captain: User, name: str, competition: Competition) -> None:
    viewer = Viewer(captain, competition)
    accuracy = random.Random(name).uniform(0.35, 0.75)  # above and below the best baseline
    for phase in list_phases(competition):
        if phase.scoring and phase.state == "open":
            gold = [line.rpartition("\t") for line in phase.scoring.gold.read().decode().splitlines()]
            labels = generated.generate_run([label for _, _, label in gold], accuracy, f"{name} {phase}")
            if get_task_type(phase.scoring.task.type).has_ranked_labels:
                all_labels = [label.id for label in phase.scoring.task.labels]
                labels = generated.generate_rankings(labels, all_labels, f"{name} {phase}")
            run = (id_ + tab + label for (id_, tab, _), label in zip(gold, labels, strict=True))
            submit_predictions(viewer, [phase], ContentFile(encode_lines(run), name=phase.subtask.file))
