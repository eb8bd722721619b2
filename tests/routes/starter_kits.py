from competition.starter_kits.services import start_training
from tests.routes.table import API, COMPETITION_PATH, ORGANIZER_API, ORGANIZER_FORM, ORGANIZER_PAGE, RouteCase
from tests.support.factories import run_queued_jobs

MAJORITY = {"name": "majority"}


def train_baseline(fixture):
    """Uses the test text as training data."""
    phase = fixture.get_phase("test")
    phase.test_text = phase.subtask.train_text = fixture.download.file
    phase.subtask.train_labels = phase.scoring.gold
    phase.save()
    phase.subtask.save()
    fixture.training = start_training(fixture.get_viewer(fixture.organizer), phase, "majority")
    run_queued_jobs()


def prepare_kit(fixture):
    train_baseline(fixture)
    fixture.organizer.api.get(f"{API}/subtasks/english/kit")
    run_queued_jobs()


ROWS = [
    RouteCase("GET", f"{COMPETITION_PATH}/manage/baselines/", ORGANIZER_PAGE, setup=train_baseline),
    RouteCase(
        "POST",
        f"{COMPETITION_PATH}/manage/baselines/train/",
        ORGANIZER_FORM,
        MAJORITY | {"board": "english/test"},
        setup=train_baseline,
    ),
    RouteCase(
        "POST",
        f"{API}/subtasks/english/phases/test/baselines",
        (401, 403, 403, 202, 403),
        MAJORITY,
        setup=train_baseline,
    ),
    RouteCase("GET", f"{API}/baselines/{{fixture.training.pk}}", ORGANIZER_API, setup=train_baseline),
    RouteCase("GET", f"{COMPETITION_PATH}/data/english/kit/", (403, 200, 200, 200, 403), setup=prepare_kit),
    RouteCase("GET", f"{API}/subtasks/english/kit", (401, 200, 200, 200, 403), setup=prepare_kit),
]
