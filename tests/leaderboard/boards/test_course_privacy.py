"""Members-only competitions and pseudonyms, on every route that shows a board."""

import pytest
import yaml

from competition.definitions.exporter import export_competition
from competition.models import Competition
from competition.permissions.viewer import Viewer
from competition.setup.services.competitions import change_details, create_blank_competition
from competition.teams.services.invitations import create_invitations
from leaderboard.decisions.services import choose_role, set_standing
from leaderboard.reports.services.report import set_report_public
from tests.support.courses import API, TEAM_QUESTION, UPLOAD_QUESTION, patch_settings, publish_phase
from tests.support.factories import get_board_path, get_phase_api_path, run_queued_jobs
from tests.support.tracks import TrackFixture, get_track_api_path

ROOT = "/competitions/emoji"


def build_published_fixture(**settings):
    """Return the fixture, and every path that shows the board of a-afr."""
    fixture = TrackFixture(trial={"counts": "chosen"}, **settings)
    runs = [fixture.submit_run(fixture.captain, error_count, subtask="a-afr") for error_count in (1, 2)]
    fixture.submit_run(fixture.rival, 3, subtask="a-afr")
    choose_role(fixture.get_viewer(fixture.captain), runs[0], "contrastive")
    publish_phase(fixture, subtask="a-afr")
    organizer, phase = fixture.get_viewer(fixture.organizer), fixture.get_phase(subtask="a-afr")
    set_standing(organizer, phase, "Wrens", "unranked", "Late")
    set_report_public(organizer, phase, True)
    board, api, pair = (
        get_board_path(subtask="a-afr"),
        get_phase_api_path(subtask="a-afr"),
        f"a={runs[0].pk}&b={runs[1].pk}",
    )
    track = f"{ROOT}/leaderboards/a/trial/"
    paths = [
        *(board + suffix for suffix in ("", "csv/", "versions/2/", "report/", "report/?file=ranking.tex")),
        *(f"{api}/{suffix}" for suffix in ("leaderboard", "versions/2", "report", f"compare?{pair}")),
        *(track + suffix for suffix in ("", "?file=ranking.csv", "report/")),
        *(f"{get_track_api_path()}/{suffix}" for suffix in ("leaderboard", "report")),
        *(f"{board}compare/?{pair}", f"{ROOT}/overall/trial/", f"{API}/overall/trial"),
    ]
    for _ in range(2):  # the requests start the analyses
        list_paths_showing(fixture.organizer, paths, "")
        run_queued_jobs()
    return fixture, paths


def list_paths_showing(user_client, paths, text):
    clients = {path: user_client.api if path.startswith("/api/") else user_client.page for path in paths}
    return [path for path, client in clients.items() if text in client.get(path).text]


def test_members_only_hides_every_board_route_from_non_members(db):
    fixture, paths = build_published_fixture()
    for members_only in ("boards", "all"):
        patch_settings(fixture, members_only="none")
        assert list_paths_showing(fixture.visitor, paths, "Otters") == paths
        cached_path = get_board_path(subtask="a-afr")
        assert "Otters" in fixture.visitor.page.get(cached_path).text
        patch_settings(fixture, members_only=members_only)
        assert "Otters" not in fixture.visitor.page.get(cached_path).text
        for user_client in (fixture.visitor, fixture.stranger):
            assert list_paths_showing(user_client, paths, "Otters") == []
            assert user_client.page.get(f"{ROOT}/forum/").status_code == 403
            assert user_client.api.get(API).status_code == (200 if members_only == "boards" else 403)
        assert list_paths_showing(fixture.rival, paths, "Otters") == paths


def test_pseudonyms_replace_team_names_on_every_board_route(db):
    fixture, paths = build_published_fixture(pseudonyms=True)
    assert list_paths_showing(fixture.visitor, paths, fixture.otters.pseudonym) == paths
    assert list_paths_showing(fixture.rival, paths, "Otters") == []
    assert list_paths_showing(fixture.visitor, paths, "Wrens") == []
    assert "Otters" in fixture.organizer.page.get(paths[0]).text
    assert fixture.otters.pseudonym in fixture.teammate.page.get(f"{ROOT}/team/").text
    assert patch_settings(fixture, pseudonyms=False).status_code == 409


def test_switching_pseudonyms_updates_cached_boards(fixture):
    fixture.submit_run(fixture.captain)
    for has_pseudonyms in (False, True, False):
        patch_settings(fixture, pseudonyms=has_pseudonyms)
        paths = [get_board_path(), f"{ROOT}/overall/trial/"]
        assert list_paths_showing(fixture.visitor, paths, "Otters") == ([] if has_pseudonyms else paths)


def test_invited_user_registers_in_a_members_only_competition(fixture):
    patch_settings(fixture, registration="invitation", members_only="all")
    (invitation,) = create_invitations(fixture.get_viewer(fixture.organizer), ["Ada"], site_url="")
    client = fixture.stranger.page
    assert fixture.stranger.api.get("/api/v1/competitions").json()["count"] == 0
    assert "Registration is by invitation" in client.get(f"{ROOT}/", follow=True).text
    assert [client.get(f"{ROOT}/{path}").status_code for path in ("data/", "news/", "terms/")] == [403, 403, 200]
    assert client.post(invitation.get_absolute_url(), {"name": "Moles", "accept_terms": "on"}).status_code == 302
    assert client.get(f"{ROOT}/data/").status_code == 200
    assert fixture.stranger.api.get("/api/v1/competitions").json()["count"] == 1


@pytest.mark.parametrize(("keys", "expected"), [({}, "all"), ({"members_only": "none"}, "none")])
def test_new_invitation_only_competition_is_members_only_by_default(fixture, keys, expected):
    imported = fixture.import_competition(fixture.stranger, slug="course", registration="invitation", **keys)
    draft = create_blank_competition(fixture.stranger.user, "Draft")
    draft = change_details(Viewer(fixture.stranger.user, draft), registration="invitation", **keys)
    assert (imported.members_only, draft.members_only) == (expected, expected)
    assert patch_settings(fixture, registration="invitation").json()["members_only"] == "none"


def test_export_writes_the_settings_back(fixture, settings):
    settings.EMAIL_URL = "memorymail://"
    keys = {
        "members_only": "boards",
        "pseudonyms": True,
        "allowed_domains": ["uni.edu"],
        "blocked_domains": ["alumni.uni.edu"],
        "questions": [TEAM_QUESTION | {"required": True}],
        "upload_question": UPLOAD_QUESTION,
    }
    fixture.import_competition(fixture.stranger, slug="course", **keys)
    definition = yaml.safe_load(export_competition(Competition.objects.get(slug="course"))["tallyboard.yaml"])
    assert {key: definition[key] for key in keys} == keys
