"""Helpers for the tests of courses, team administration and divisions."""

import csv
import io

from tests.support.factories import build_predictions, build_upload, get_phase_api_path, run_queued_jobs

API = "/api/v1/competitions/emoji"
TEAM_QUESTION = {"text": "Who are you?", "choices": ["Students", "Others"], "divisions": True}
UPLOAD_QUESTION = {"text": "Which data?", "choices": ["Constrained", "Unconstrained"]}


def patch_settings(fixture, **fields):
    return fixture.organizer.api.patch(f"{API}/settings", fields, content_type="application/json")


def publish_phase(fixture, phase="trial", subtask="english"):
    assert fixture.organizer.api.post(f"{get_phase_api_path(phase, subtask)}/publish").status_code == 200


def parse_csv_response(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def read_export(fixture, name):
    return parse_csv_response(fixture.organizer.api.get(f"{API}/exports/{name}.csv"))


def submit_to_division(user_client, division, error_count=0, phase="trial", subtask="english"):
    data = {"file": build_upload(build_predictions(error_count, phase)), "division": division}
    response = user_client.api.post(f"{get_phase_api_path(phase, subtask)}/submissions", data)
    run_queued_jobs()
    return response.json()
