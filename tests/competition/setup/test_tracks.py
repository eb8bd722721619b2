import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from competition.core.errors import Conflict
from competition.definitions.source import SourceFiles
from competition.definitions.track_detection import detect_tracks
from competition.evaluation.gold_cache import load_cached_gold
from competition.models import Competition, Phase, ScoringVersion, Track, UploadBatch, Visibility
from competition.permissions.viewer import Viewer
from competition.setup.services.competitions import delete_competition
from competition.setup.services.subtasks import delete_subtask, update_subtask
from leaderboard.standings.cache import clear_caches
from scoring.readers.archives import list_member_names
from tests.support.archives import build_zip
from tests.support.factories import (
    FUTURE,
    UserClient,
    build_competition_files,
    build_predictions,
    build_upload,
    import_competition,
    run_queued_jobs,
)
from tests.support.tracks import (
    PAGE_PATHS,
    TrackFixture,
    build_track_overrides,
    build_track_zip,
    get_track_api_path,
    list_language_codes,
)

GOLD = build_predictions()


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("de.csv pt-BR.csv README.md labels.txt", {"main": {"evaluation": ["de", "pt-BR"]}}),
        (
            "x/track_a/deu.csv x/track_a/ptbr.csv x/track_b/deu.csv",
            {"a": {"evaluation": ["deu", "ptbr"]}, "b": {"evaluation": ["deu"]}},
        ),
        ("train/de.tsv dev/de.tsv dev/fr.tsv test/de.tsv", {"main": {"dev": ["de", "fr"], "test": ["de"]}}),
        (
            "de/ner_de_test.txt fr/ner_fr_test.txt de/pos_de_test.txt",
            {"ner": {"test": ["de", "fr"]}, "pos": {"test": ["de"]}},
        ),
        ("gold_news.txt gold_tweets.txt", {"main": {"evaluation": ["news", "tweets"]}}),
    ],
)
def test_tracks_are_detected_from_paths(paths, expected):
    assert {track.slug: track.languages for track in detect_tracks(paths.split())} == expected


def follow_job(client, response):
    run_queued_jobs()
    return client.get(response.url, follow=True)


def create_from_golds(client, upload, **fields):
    response = follow_job(client, client.post("/new/golds/", upload))
    data = {field.name: field.value() for field in response.context["form"]} | {"title": "Emotions"} | fields
    return follow_job(client, client.post(response.request["PATH_INFO"], data))


def test_directory_of_golds_becomes_a_competition(db):
    paths = ["golds/a/dev/deu.txt", "golds/a/dev/chn.txt", "golds/a/test/deu.txt", "golds/b/dev/deu.txt"]
    golds = [build_predictions(0, "test" if "test" in path else "trial") for path in paths]
    upload = {"file": list(map(build_upload, golds)), "paths": "\n".join(paths)}
    response = create_from_golds(UserClient("chair", may_organize=True).page, upload, **{"language.chn": "Chinese"})
    assert response.request["PATH_INFO"] == "/competitions/emotions/manage/setup/"
    assert sorted((str(phase), phase.results) for phase in Phase.objects.all()) == [
        ("Track A: Chinese · Dev", "public"),
        ("Track A: German · Dev", "public"),
        ("Track A: German · Test", "blind"),
        ("Track B: German · Dev", "public"),
    ]


def test_invalid_golds_are_all_named_and_the_form_is_kept(db):
    archive = build_zip({"a/deu.txt": b"", "a/eng.txt": GOLD, "b/deu.txt": b"", "b/eng.txt": GOLD})
    response = create_from_golds(UserClient("chair", may_organize=True).page, {"file": build_upload(archive, "x.zip")})
    assert [line.partition(":")[0] for line in response.context["import_error"].splitlines()] == [
        "a/deu.txt",
        "b/deu.txt",
    ]
    assert (response.context["form"]["title"].value(), Competition.objects.count()) == ("Emotions", 0)


def test_language_can_be_renamed_and_deleted_with_its_track(db):
    fixture = TrackFixture(languages={"a": ["deu"], "b": ["deu"]})
    viewer, subtask = fixture.get_viewer(fixture.organizer), fixture.get_phase("trial", "a-deu").subtask
    update_subtask(viewer, subtask, "Deutsch", subtask.language, subtask.file)
    with pytest.raises(Conflict, match="follow from Track A"):
        update_subtask(viewer, subtask, "Deutsch", "de", subtask.file)
    delete_subtask(viewer, subtask)
    assert [track.slug for track in fixture.competition.tracks.all()] == ["b"]


def test_track_downloads_are_one_zip_of_the_released_files(db):
    phases = {
        slug: {"gold": f"gold/{slug}/track_a/{{language}}.txt", "downloads": ["test.text"]}
        for slug in ("trial", "test")
    }
    fixture = TrackFixture(languages={"a": ["deu", "eng"]}, track_fields={"phases": phases}, test={"opens": FUTURE})
    content = fixture.captain.page.get("/competitions/emoji/data/tracks/a.zip").getvalue()
    assert sorted(list_member_names(content)) == ["a-deu/trial/test.text", "a-eng/trial/test.text"]


def test_draft_with_tracks_and_an_organizers_zip_can_be_deleted(db):
    organizer = UserClient("chair", may_organize=True)
    source = SourceFiles(build_competition_files(**build_track_overrides()))
    competition = import_competition(source, owner=organizer.user, visibility=Visibility.DRAFT)
    organizer.api.post(f"{get_track_api_path()}/submissions", {"file": build_upload(build_track_zip({"a-deu": 0}))})
    assert UploadBatch.objects.count() == 1
    delete_competition(Viewer(organizer.user, competition))
    assert not (UploadBatch.objects.exists() or Track.objects.exists())


def test_gold_cache_holds_every_language(db):
    TrackFixture(languages={"a": list_language_codes(10)})
    versions = list(ScoringVersion.objects.all())
    entries = list(map(load_cached_gold, versions))
    assert len(entries) == 20
    assert all(load_cached_gold(version) is entry for version, entry in zip(versions, entries, strict=True))


def count_page_queries(language_count):
    codes = list_language_codes(language_count)
    fixture = TrackFixture(languages={"a": codes, "b": codes}, trial={"limit": {"total": 5}})
    archive = build_track_zip({f"{track}-{code}": 0 for track in "ab" for code in codes})
    for user in (fixture.captain, fixture.organizer):
        user.api.post("/api/v1/competitions/emoji/phases/trial/submissions", {"file": build_upload(archive, "x.zip")})
    run_queued_jobs()
    query_counts = {}
    for role, paths in PAGE_PATHS.items():
        for path in paths:
            client = getattr(getattr(fixture, role), "api" if path.startswith("/api/") else "page")
            client.get(path)  # the first request of the checklist starts the audits
            with CaptureQueriesContext(connection) as queries:
                assert client.get(path).status_code == 200, path
            query_counts[role, path] = len(queries)
    return query_counts


def test_query_counts_do_not_grow_with_the_languages(db):
    with transaction.atomic():
        query_counts = count_page_queries(7)
        transaction.set_rollback(True)
    clear_caches()
    assert count_page_queries(12) == query_counts
    assert max(query_counts.values()) <= 35
