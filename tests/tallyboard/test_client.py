"""The participant's commands, against a real site."""

import hashlib
import json
import ssl
import subprocess
import sys

import certifi
import httpx2
import pytest
from click.testing import CliRunner

from tallyboard.cli import main
from tallyboard.client import site as client_site
from tallyboard.client.login import Login
from tests.support.archives import build_zip
from tests.support.factories import build_competition_files, build_predictions
from tests.support.live_site import LiveSite, find_free_port
from tests.support.tracks import build_track_overrides, build_track_zip


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with LiveSite(tmp_path_factory.mktemp("site")) as site:
        site.import_competition(build_competition_files(trial={"limit": {"total": 1}}, title="[bold]Emoji\x1b[31m"))
        site.teams = iter(site.add_teams(*(f"team{index}" for index in range(15))).values())
        yield site


@pytest.fixture
def run_cli(site, tmp_path, monkeypatch):
    """Runs a command as a new team that has logged in."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("TALLYBOARD_URL", "TALLYBOARD_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "run.txt").write_bytes(build_predictions(1))

    def run_cli(line, **options):
        return CliRunner().invoke(main, line.split(), catch_exceptions=False, **options)

    token = next(site.teams)["Authorization"].removeprefix("Bearer ")
    assert "Signed in" in run_cli(f"login {site.url}/", input=token).stdout
    return run_cli


TRIAL = "--subtask english --phase trial"


def test_list_download_submit_and_board(run_cli, tmp_path):
    listing = run_cli("list").stdout
    assert "[bold]Emoji" in listing and "\x1b" not in listing
    assert "blind" in run_cli("list emoji").stdout
    for _ in range(2):
        assert run_cli("download emoji --phase trial").exit_code == 0
    assert (tmp_path / "emoji/spanish/trial/trial.labels").read_bytes() == build_predictions()
    assert "Macro F1 90.48" in run_cli(f"submit emoji run.txt {TRIAL} --system SVM").stdout
    assert "90.48" in run_cli(f"board emoji {TRIAL}").stdout
    assert "hidden" in run_cli("board emoji --phase test").stdout
    assert "SVM" in run_cli("submissions emoji").stdout
    result = run_cli(f"submit emoji run.txt {TRIAL}")
    assert (result.exit_code, "no attempts left" in result.stderr) == (1, True)
    assert result.stderr.count("English · Trial") == 1


def test_check_costs_no_attempt_and_shows_no_score(run_cli, tmp_path):
    result = run_cli(f"check emoji run.txt {TRIAL} --json")
    assert [(entry["status"], entry["items"], "scores" in entry) for entry in json.loads(result.stdout)] == [
        ("done", 9, False)
    ]
    failed_result = run_cli("check emoji run.txt --subtask english --phase test")
    assert (failed_result.exit_code, "11" in failed_result.stderr) == (1, True)
    assert json.loads(run_cli("submissions emoji --json").stdout) == []


def test_zip_is_submitted_to_each_matching_subtask(run_cli, tmp_path):
    (tmp_path / "both.zip").write_bytes(
        build_zip({"English.output.txt": build_predictions(), "spanish.output.txt": b"0\n"})
    )
    result = run_cli("submit emoji both.zip --phase trial --json")
    assert [entry["status"] for entry in json.loads(result.stdout)] == ["scored", "invalid"]
    assert (result.exit_code, "English · Trial; Spanish · Trial" in result.stderr) == (1, True)


def test_zip_is_routed_to_the_languages_of_all_tracks(run_cli, site, tmp_path):
    site.import_competition(build_competition_files("tracks", **build_track_overrides()), owner="track-chair")
    token = site.add_teams("polyglots", competition="tracks")["polyglots"]["Authorization"].removeprefix("Bearer ")
    run_cli(f"login {site.url}", input=token)
    (tmp_path / "run.zip").write_bytes(build_track_zip({"a-deu": 0, "b-deu": 0}, files={"README.md": b"Notes"}))
    result = run_cli("check tracks run.zip --phase trial")
    assert (result.exit_code, result.stdout.count("the file fits")) == (0, 2)
    result = run_cli("submit tracks run.zip --phase trial --track b --json")
    outcomes = [(item.get("subtask") or item["file"], item["status"]) for item in json.loads(result.stdout)]
    assert outcomes == [("b-deu", "scored"), ("README.md", "skipped"), ("track_a/pred_deu.txt", "skipped")]
    assert result.exit_code == 1


def test_ambiguous_subtask_or_phase_lists_the_choices(run_cli):
    assert "--subtask: english, spanish" in run_cli("submit emoji run.txt").stderr
    assert "--phase: trial, test, post" in run_cli("submit emoji run.txt --subtask english").stderr


def test_retry_after_lost_response_costs_no_second_attempt(run_cli, monkeypatch):
    send = httpx2.HTTPTransport.handle_request

    def drop_first_response(transport, request):
        response = send(transport, request)
        if request.method == "POST":
            monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", send)
            raise httpx2.ReadError("lost")
        return response

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", drop_first_response)
    monkeypatch.setattr(client_site, "RETRY_DELAYS", [0])
    assert "90.48" in run_cli(f"submit emoji run.txt {TRIAL}").stdout
    assert len(json.loads(run_cli("submissions emoji --json").stdout)) == 1


def test_saved_token_is_sent_only_to_its_origin(run_cli, site):
    result = run_cli("submissions emoji", env={"TALLYBOARD_URL": site.url.replace("127.0.0.1", "localhost")})
    assert "Send a valid API token" in result.stderr
    assert "No answer from" in run_cli("list", env={"TALLYBOARD_URL": f"http://127.0.0.1:{find_free_port()}"}).stderr


def test_submitting_a_small_file_imports_no_heavy_module(run_cli):
    script = f"""
import sys, tallyboard.cli
tallyboard.cli.main("submit emoji run.txt {TRIAL}".split(), standalone_mode=False)
print({{"rich", "pygments", "django", "numpy", "scoring.task_types"}} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "90.48" in result.stdout and result.stdout.endswith("set()\n")


def test_large_file_is_not_truncated(run_cli, tmp_path):
    (tmp_path / "run.txt").write_bytes(b"# a comment\n" * 100_000 + build_predictions(1))
    assert "90.48" in run_cli(f"submit emoji run.txt {TRIAL}").stdout


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_certificates_are_always_checked_but_loaded_only_for_https(scheme, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certifi.where())
    context = client_site.ApiClient(Login(f"{scheme}://127.0.0.1")).http._transport._pool._ssl_context
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert bool(context.get_ca_certs()) == (scheme == "https")


def test_a_mistyped_download_names_the_choices(run_cli):
    assert "--subtask: english, spanish" in run_cli("download emoji --subtask englsh").stderr
    assert "--phase: trial, test, post" in run_cli("download emoji --phase trail").stderr
    assert run_cli("download emoji --subtask English --phase TRIAL").stdout == "emoji/english/trial/trial.labels\n"


def test_help_truncates_no_description():
    assert "..." not in CliRunner().invoke(main, ["--help"], terminal_width=78).stdout.partition("Commands:")[2]


def test_a_download_resumes_and_a_damaged_part_is_discarded(run_cli, tmp_path):
    content, target = build_predictions(), tmp_path / "emoji/english/trial/trial.labels"
    partial_path = target.with_name(f"trial.labels.{hashlib.sha256(content).hexdigest()[:12]}.part")
    target.parent.mkdir(parents=True)
    partial_path.write_bytes(b"wrong")
    assert "arrived damaged" in run_cli(f"download emoji {TRIAL}").stderr
    assert list(target.parent.iterdir()) == []
    partial_path.write_bytes(content[:5])
    assert run_cli(f"download emoji {TRIAL}").exit_code == 0
    assert (list(target.parent.iterdir()), target.read_bytes()) == ([target], content)


def test_a_folder_is_imported_and_updated_with_a_token(run_cli, site, tmp_path, monkeypatch):
    def write_folder(**overrides):
        for name, content in build_competition_files("remote", **overrides).items():
            (tmp_path / "folder" / name).write_bytes(content)

    def get_title():
        return site.http.get("/api/v1/competitions/remote").json()["title"]

    (tmp_path / "folder").mkdir()
    write_folder()
    assert "cannot create competitions" in run_cli("import folder").stderr
    headers = site.add_users("author", "--organizer")["author"]
    monkeypatch.setenv("TALLYBOARD_TOKEN", headers["Authorization"].removeprefix("Bearer "))
    assert run_cli("import folder").stdout.endswith("\nremote\n")
    assert "Nothing to change." in run_cli("import folder --update").stdout
    write_folder(title="Renamed")
    assert "title from Remote to Renamed" in run_cli("import folder --update --dry-run").stdout
    assert (run_cli("import folder --update", input="n\n").exit_code, get_title()) == (1, "Remote")
    assert (run_cli("import folder --update --yes").exit_code, get_title()) == (0, "Renamed")
