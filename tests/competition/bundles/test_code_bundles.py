"""Bundles on a site that runs participants' code."""

import pytest
from django.core.files.base import ContentFile

from competition.accounts.services import add_user
from competition.bundles.importer import import_source
from competition.models import list_phases
from competition.permissions.viewer import Viewer
from competition.submissions.services import submit_predictions
from scoring.errors import UserError
from tests.competition.bundles.test_bundles import CODABENCH, CODALAB, build_bundle
from tests.support.archives import build_zip
from tests.support.factories import run_queued_jobs
from tests.support.sandbox import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.django_db]
SCORER = """
answer = open("/app/input/res/answer.txt").read()
open("/app/output/scores.txt", "w").write("heard: %s\\nmissed: 0" % answer)
"""
INGESTION = """
import sys
sys.path.append(sys.argv[3])
import model
open(sys.argv[3] + "/saved.pickle", "w").close()
open(sys.argv[2] + "/answer.txt", "w").write(str(model.predict(int(open(sys.argv[1] + "/x.txt").read()))))
"""
FILES = {
    "scoring/compare.py": SCORER,
    "program.zip": build_zip({"metadata": "command: python $program/compare.py", "compare.py": SCORER}),
    "ingestion/metadata": "command: python $ingestion_program/run.py $input $output $submission_program",
    "ingestion/run.py": INGESTION,
    "hidden/x.txt": "21",
}
KEYS = "ingestion_program: ingestion, input_data: hidden,"
DEFINITIONS = {
    "codabench": (CODABENCH, "scoring/,", f"scoring/, {KEYS}"),
    "codalab": (CODALAB, "label: Practice,", f"label: Practice, {KEYS}"),
    "codabench without ingestion": (CODABENCH, "scoring/,", "scoring/, input_data: hidden,"),
    "codalab without ingestion": (
        CODALAB,
        "label: Practice,",
        "label: Practice, is_scoring_only: false, input_data: hidden,",
    ),
}
MODEL = {"metadata": "description: a model", "model.py": "def predict(x): return x"}
SELF_RUNNING_MODEL = {
    "metadata": "command: python $program/main.py $input $output",
    "main.py": "import shutil, sys; shutil.copy(sys.argv[1] + '/x.txt', sys.argv[2] + '/answer.txt')",
}


@pytest.fixture(autouse=True)
def code_settings(settings, tmp_path):
    settings.ALLOW_CODE, settings.HOME = True, tmp_path


@pytest.mark.parametrize("name", DEFINITIONS)
def test_bundle_takes_code_and_results(name):
    organizer = add_user("organizer")
    competition, _ = import_source(build_bundle(*DEFINITIONS[name], files=FILES), owner=organizer)
    viewer, phase = Viewer(organizer, competition), list_phases(competition)[0]
    uploads = (SELF_RUNNING_MODEL if "without" in name else MODEL, {"answer.txt": "7"})
    submissions = [
        submit_predictions(viewer, [phase], ContentFile(build_zip(files), "run.zip"))[0] for files in uploads
    ]
    run_queued_jobs()
    assert [submission.results.get().scores["heard"] for submission in submissions] == [21, 7]


@pytest.mark.parametrize("name", ["codabench", "codalab"])
def test_ingestion_that_is_given_the_gold_is_refused(name):
    template = DEFINITIONS[name][0]
    definition = template.replace("scoring_program:", f"{KEYS} scoring_program:")
    files = FILES | {"ingestion/metadata": "command: python run.py $input $hidden"}
    with pytest.raises(UserError, match="needs the gold beside the team's code"):
        import_source(build_bundle(definition, files=files), owner=add_user("organizer"))
