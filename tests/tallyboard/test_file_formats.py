"""An upload has the same outcome as `tallyboard score` on the same file."""

import json

import pytest
from click.testing import CliRunner

from tallyboard.cli.scoring import score
from tests.support.factories import PAST, CompetitionFixture, build_upload, get_phase_api_path, run_queued_jobs
from tests.support.file_formats import (
    GOLDS,
    ID_FORMATS,
    LABELS,
    POSITIONAL_FORMATS,
    RUNS,
    create_zip,
    encode_content,
    format_cells,
    join_lines,
)

INVALID_FORMS = (
    lambda run: join_lines(format_cells(run)[:-1]),
    lambda run: join_lines([*format_cells(run)[:-1], "nonsense"]),
    lambda run: create_zip(first=join_lines(format_cells(run)), second=join_lines(format_cells(run))),
    lambda run: create_zip(run=join_lines(format_cells(run)))[:-30],
)


@pytest.mark.parametrize("forms", [POSITIONAL_FORMATS, ID_FORMATS], ids=["by position", "by id"])
@pytest.mark.parametrize("type_", RUNS)
def test_upload_result_equals_command_line_result(db, tmp_path, type_, forms):
    files = {
        "gold": encode_content(next(iter(forms.values()))(GOLDS[type_])),
        "labels": join_lines(LABELS[type_]).encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    subtask = {"slug": "english", "type": type_, "phases": {"trial": {"gold": "gold"}}}
    arguments = [str(tmp_path / "gold"), str(tmp_path / "run"), "--type", type_, "--json"]
    if LABELS[type_]:
        subtask["labels"] = "labels"
        arguments += ["--labels", str(tmp_path / "labels")]
    team = CompetitionFixture(files=files, phases=[{"slug": "trial", "opens": PAST}], subtasks=[subtask]).captain

    for form in (*forms.values(), *INVALID_FORMS):
        content = encode_content(form(RUNS[type_]))
        (tmp_path / "run").write_bytes(content)
        result = CliRunner().invoke(score, arguments)
        response = team.api.post(f"{get_phase_api_path()}/submissions", {"file": build_upload(content)}).json()
        run_queued_jobs()
        upload = team.api.get(f"/api/v1/submissions/{response['id']}").json()
        if form in INVALID_FORMS:
            assert upload["status"] == "invalid"
            assert str(result.exception) == f"{tmp_path / 'run'}: {upload['detail']}"
        else:
            assert (upload["status"], upload["scores"]) == ("scored", json.loads(result.stdout)["scores"])
