"""Factories for a competition with tracks."""

from babel import Locale

from baselines.common.files import encode_lines
from tests.support.archives import build_zip
from tests.support.factories import GOLD, CompetitionFixture, build_predictions, run_queued_jobs

LANGUAGES = {"a": ["afr", "deu", "eng"], "b": ["deu", "eng"]}
TEAM_PAGES = ["", "data/", "data/?subtask=a-aa", "submit/", "team/"]
MANAGE_PAGES = [
    *("", "submissions/", "baselines/", "rankings/", "rankings/a-aa/trial/", "reports/", "teams/"),
    *("setup/", "setup/subtasks/", "setup/subtasks/a-aa/", "setup/schedule/", "setup/schedule/new/"),
    *("setup/schedule/a-aa/trial/", "tracks/a/trial/", "tracks/a/trial/?action=correction"),
]
PAGE_PATHS = {  # by role, for the languages of `list_language_codes`
    "captain": ["/", "/api/v1/competitions/emoji", *(f"/competitions/emoji/{page}" for page in TEAM_PAGES)],
    "organizer": ["/competitions/emoji/submit/", *(f"/competitions/emoji/manage/{page}" for page in MANAGE_PAGES)],
}


def list_language_codes(count):
    return sorted(code for code in Locale("en").languages if len(code) == 2)[:count]


def build_track(slug, **overrides):
    phases = {phase: {"gold": f"gold/{phase}/track_{slug}/{{language}}.txt"} for phase in GOLD}
    return {"slug": slug, "file": f"track_{slug}/pred_{{language}}.txt", "phases": phases} | overrides


def build_track_overrides(languages=LANGUAGES, track_fields=None, files=None, **overrides):
    """Arguments for `build_competition_files`: `languages` maps each track's slug to its language codes."""
    golds = {
        f"gold/{phase}/track_{slug}/{language}.txt": encode_lines(labels)
        for phase, labels in GOLD.items()
        for slug, codes in languages.items()
        for language in codes
    }
    tracks = [build_track(slug, **(track_fields or {})) for slug in languages]
    return {"subtasks": [], "tracks": tracks, "files": golds | (files or {})} | overrides


def build_track_zip(error_counts, phase="trial", files=None):
    """`error_counts` maps subtask slugs, such as a-afr, to the number of wrong labels."""
    members = {
        "track_{}/pred_{}.txt".format(*slug.split("-", 1)): build_predictions(error_count, phase)
        for slug, error_count in error_counts.items()
    }
    return build_zip(members | (files or {}))


def get_track_api_path(track="a", phase="trial"):
    return f"/api/v1/competitions/emoji/tracks/{track}/phases/{phase}"


class TrackFixture(CompetitionFixture):
    """Tracks a (afr, deu, eng) and b (deu, eng), with the open phases trial (public) and test (blind)."""

    def __init__(self, **options):
        super().__init__(**build_track_overrides(**options))

    def get_track(self, slug="a"):
        return self.competition.tracks.get(slug=slug)

    def submit_runs(self, user_client, error_counts, phase="trial"):
        """Upload and score one run for each subtask slug in `error_counts`."""
        submissions = [
            self.upload(user_client, build_predictions(error_count, phase), phase, slug)
            for slug, error_count in error_counts.items()
        ]
        run_queued_jobs()
        for submission in submissions:
            submission.refresh_from_db()
        return submissions
