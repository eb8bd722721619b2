"""Unless the operator allows code, imported bundles score result files only, so code is rejected."""

import pytest
from django.core.files.base import ContentFile

from competition.accounts.services import add_user
from competition.bundles.importer import import_source
from competition.models import Competition, list_phases
from competition.permissions.viewer import Viewer
from competition.submissions.services import submit_predictions
from competition.teams.services.members import create_team
from scoring.errors import UserError
from tests.competition.bundles.test_bundles import CODABENCH, CODALAB, build_bundle
from tests.support.archives import build_zip
from tests.support.factories import run_queued_jobs
from tests.support.sandbox import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.django_db]

# Like the public example bundles, it scores missing results as 0.
LENIENT_SCORER = """
import glob, os
paths = ["/app/input/res/solution.py", "/app/input/res/" + "en" + "_pred.txt"]
has_results = glob.glob("/app/input/res/*.predict") or any(map(os.path.exists, paths))
open("/app/output/scores.txt", "w").write("heard: %d\\nmissed: 0" % bool(has_results))
"""
FILES = {
    "scoring/compare.py": LENIENT_SCORER,
    "program.zip": build_zip({"metadata": "command: python $program/compare.py", "compare.py": LENIENT_SCORER}),
    "sample_result_submission/a.predict": "1",
}
DEFINITIONS = {
    "codabench": (CODABENCH, "scoring/,", "scoring/, ingestion_program: kit,"),
    "codalab": (CODALAB, "label: Practice,", "label: Practice, ingestion_program: kit,"),
    "results only": (CODABENCH,),
}


def submit_files(files, definition="codabench"):
    competition, _ = import_source(build_bundle(*DEFINITIONS[definition], files=FILES), owner=add_user("chair"))
    competition.registration = "open"
    competition.save()
    user = add_user("ada")
    create_team(Viewer(user, competition), "Otters", accept_terms=True)
    upload = (
        ContentFile(build_zip(files), name="run.zip") if isinstance(files, dict) else ContentFile(b"pass", name=files)
    )
    (submission,) = submit_predictions(Viewer(user, competition), [list_phases(competition)[0]], upload)
    run_queued_jobs()
    submission.refresh_from_db()
    return submission


@pytest.mark.parametrize(
    ("files", "definition"),
    [
        *(({"model.py": "pass", "metadata": "description: a model"}, name) for name in DEFINITIONS),
        ("model.py", "codabench"),
        ({"code/model.py": "pass", "code/README.md": "Run it."}, "codabench"),
        ({"src/train.R": "1", "requirements.txt": "numpy", "compare.py": "pass"}, "codabench"),
        ({"metadata.yaml": "command: ./run", "run": "binary", "old.predict": "1"}, "codabench"),
        ({"metadata": "", "model.py": "pass", "old.predict": "1"}, "codalab"),
        ({"metadata": "description: a model", "README.md": "Run it."}, "codalab"),
    ],
)
def test_code_is_invalid_and_gets_no_score(files, definition):
    submission = submit_files(files, definition)
    assert (submission.status, submission.reason) == ("invalid", "code submission")
    assert "scores result files" in submission.detail and not submission.results.exists()


@pytest.mark.parametrize(
    "files",
    [
        {"test.predict": "1"},
        {"test.predict": "1", "train.py": "pass"},
        {"test.predict": "1", "metadata": "description: my results"},
        {"solution.py": "pass"},
        {"en_pred.txt": "1", "train.py": "pass"},
        {"en_pred.txt": "1", "metadata": "description: my results"},
    ],
)
def test_result_upload_is_scored(files):
    assert submit_files(files).results.get().scores["heard"] == 1


@pytest.mark.parametrize(
    "files", [{"model.py": "pass", "weights.npy": "1"}, {"metadata": "description: a model", "model.pickle": "1"}]
)
def test_upload_with_a_possible_result_file_is_passed_to_the_scorer(files):
    assert submit_files(files).results.get().scores["heard"] == 0


@pytest.mark.parametrize(
    ("keys", "files", "expected"),
    [
        ("ingestion_program: kit", {}, "only work by running participants' code"),
        ("ingestion_program: kit, is_scoring_only: true", {}, "only work by running participants' code"),
        (
            "ingestion_program: kit, ingestion_program_only_during_scoring: true",
            FILES,
            "needs the gold beside the team's code",
        ),
        ("is_parallel_parent: true", FILES, "has is_parallel_parent"),
        ("parent_phasenumber: 0", FILES, "has parent_phasenumber"),
    ],
)
def test_codalab_bundle_that_requires_code_is_rejected(keys, files, expected):
    with pytest.raises(UserError, match=expected):
        import_source(
            build_bundle(CODALAB, "start_date:", f"{keys}, start_date:", files=files), owner=add_user("chair")
        )
    assert not Competition.objects.exists()
