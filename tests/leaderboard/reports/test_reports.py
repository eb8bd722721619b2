"""The organizers' report: its values, its access rules, and every task type."""

import json
import random
import subprocess
import sys

import pytest

from baselines.common.files import encode_lines
from competition.evaluation.runner import get_splits
from competition.models import RankingStatus, mark_entry_changed
from leaderboard.models import Analysis
from leaderboard.publication.services import change_ranking, publish_results
from leaderboard.reports.workers import runs
from tests.support.custom_scorer import CustomScorerFixture
from tests.support.factories import CompetitionFixture, get_board_path, get_phase_api_path, run_queued_jobs
from tests.support.reports import (
    PRIVATE,
    create_large_competition,
    create_three_team_board,
    fetch_report,
    fetch_when_ready,
    make_report_public,
    run_due_analyses,
    submit_run,
)
from tests.support.sandbox import needs_sandbox


@pytest.fixture
def three_team_board(db):
    return create_three_team_board()


def test_report_matches_hand_computed_values(three_team_board):
    for name, answer in (("Otters", "Neural"), ("Wrens", "Linear"), ("Moles", "Neural")):
        three_team_board.competition.teams.filter(name=name).update(answers={"Model": answer})
    report = fetch_report(three_team_board.organizer)
    rows = {key: table["rows"] for key, table in report["tables"].items()}
    assert [(row["rank"], row["team"]) for row in rows["ranking"]] == [(1, "Otters"), (2, "Wrens"), (3, "Moles")]
    assert [rows["labels"][0][key] for key in ("best_f1", "share", "team")] == [0.9, 1 / 3, "Otters"]
    assert rows["confused-pairs"][0]["count"] == (30 + 33 + 180) / 3
    assert [row["item"] for row in rows["unsolved"]] == [str(line) for line in range(25, 31)]
    assert [row["accuracy"] for row in rows["vote"]] == [0.9, 1 - 57 / 300]
    systems = [(row["answer"], row["teams"], round(row["median"], 2)) for row in rows["systems"]]
    assert systems == [("Neural", 2, 0.65), ("Linear", 1, 0.89)]
    assert [row["macro_f1"] for row in rows["progress"]] == pytest.approx([0.9])
    assert [tuple(row.values()) for row in rows["sizes"]] == [("Trial phase", 9), ("Test and Post phases", 300)]
    assert (
        "public report"
        not in three_team_board.organizer.api.get(f"{get_phase_api_path('test')}/report?file=unsolved.tex").text
    )
    assert (report["unsolved_items"], report["similar_files"]) == (6, 0)


def test_pages_render_run_with_undefined_score(db):
    subtask = {"slug": "english", "type": "regression", "phases": {"trial": {"gold": "trial.labels"}}}
    fixture = CompetitionFixture(subtasks=[subtask])
    constant, other = fixture.upload(fixture.captain, encode_lines([1] * 9)), fixture.submit_run(fixture.rival, 2)
    assert [row["rank"] for row in fetch_report(fixture.organizer, "trial")["tables"]["ranking"]["rows"]] == [1, None]
    assert (
        "no test"
        in fetch_when_ready(fixture.visitor, f"{get_phase_api_path()}/compare?a={constant.pk}&b={other.pk}").json()[
            "detail"
        ]
    )
    assert "Nothing to show" in fixture.captain.page.get(f"/submissions/{constant.pk}/analysis/").text
    assert (
        "<polyline" not in fixture.rival.page.get(f"/submissions/{other.pk}/analysis/").text
    )  # a single point draws no line


def test_report_is_built_once(three_team_board, monkeypatch):
    first = fetch_report(three_team_board.organizer)
    monkeypatch.delattr(runs.BoardRuns, "load_predictions")
    run_due_analyses()
    assert three_team_board.organizer.api.get(f"{get_phase_api_path('test')}/report").json() == first


def test_public_report_omits_similar_files_and_secret_gold(three_team_board):
    submit_run(three_team_board, three_team_board.add_team("Copycats"), range(180))
    submit_run(three_team_board, three_team_board.add_team("Magpies"), range(175))
    similar_files = fetch_report(three_team_board.organizer)["tables"]["similar-files"]["rows"]
    assert [(row["team"], row["other_team"], row["predictions"]) for row in similar_files] == [
        ("Magpies", "Moles", "nearly identical"),
        ("Moles", "Copycats", "identical"),
    ]
    make_report_public(three_team_board)
    assert three_team_board.visitor.api.get(f"{get_phase_api_path('test')}/report").status_code == 403

    organizer = three_team_board.get_viewer(three_team_board.organizer)
    publish_results(organizer, three_team_board.get_phase("test"))
    public = fetch_report(three_team_board.visitor)
    assert {"similar-files", "unsolved"}.isdisjoint(public["tables"])
    assert public["similar_files"] is None
    for name in ("similar-files.csv", "unsolved.csv"):
        assert three_team_board.visitor.page.get(f"{get_board_path('test')}report/?file={name}").status_code == 404

    publish_results(organizer, three_team_board.get_phase("post"))
    assert "unsolved" not in fetch_report(three_team_board.visitor)["tables"]  # the other subtask has the same gold
    for slug in ("test", "post"):
        publish_results(organizer, three_team_board.get_phase(slug, "spanish"))
    assert list(fetch_report(three_team_board.visitor)["tables"]["unsolved"]["rows"][0]) == ["item", "gold", "voted"]


def test_published_report_omits_team_disqualified_later(three_team_board):
    make_report_public(three_team_board)
    publish_results(three_team_board.get_viewer(three_team_board.organizer), three_team_board.get_phase("test"))
    assert "Otters" in json.dumps(fetch_report(three_team_board.visitor))
    with change_ranking(None, three_team_board.get_phase("test"), "Disqualified.", "Used the gold.") as phase:
        phase.entries.filter(team=three_team_board.otters).update(standing=RankingStatus.DISQUALIFIED)
        mark_entry_changed(phase, three_team_board.otters.pk)
    assert three_team_board.visitor.api.get(f"{get_phase_api_path('test')}/report?file=labels.tex").status_code == 202
    page = three_team_board.visitor.page.get(f"{get_board_path('test')}report/").text
    assert "Otters" not in page
    assert "90.0" not in page
    assert fetch_report(three_team_board.visitor)["unsolved_items"] == 33


def test_label_statistics_exclude_withdrawn_team(three_team_board):
    fetch_report(three_team_board.organizer)
    three_team_board.get_phase("test").entries.filter(team=three_team_board.otters).update(withdrawn=True)
    mark_entry_changed(three_team_board.get_phase("test"), three_team_board.otters.pk)
    path = f"/api/v1/submissions/{three_team_board.runs[1].pk}/analysis"
    assert "best_f1" not in three_team_board.organizer.api.get(path).json()["tables"]["labels"]["rows"][0]
    assert "90.0" not in three_team_board.organizer.page.get(f"{get_board_path('test')}report/").text
    run_due_analyses()
    assert three_team_board.organizer.api.get(path).json()["tables"]["labels"]["rows"][0]["best_f1"] == pytest.approx(
        0.89
    )


def test_private_split_is_hidden_until_published(db):
    fixture = create_large_competition(test=PRIVATE)
    private = set(get_splits(fixture.get_phase("test").scoring)["private"].nonzero()[0])
    a, b = submit_run(fixture, fixture.captain, private), submit_run(fixture, fixture.rival, ())
    make_report_public(fixture)
    assert fetch_report(fixture.organizer)["split"] == "private"
    path = f"{get_phase_api_path('test')}/compare?a={a.pk}&b={b.pk}&split=private"
    assert fetch_when_ready(fixture.organizer, path).json()["difference"] == -1

    def get_visible_statistics():
        rows = fixture.captain.api.get(f"{get_phase_api_path('test')}/leaderboard?split=private").json()["rows"]
        return [(row["interval"], row["group"]) for row in rows], fetch_when_ready(fixture.captain, path).json()[
            "difference"
        ]

    assert get_visible_statistics() == ([([1, 1], "A"), ([1, 1], "A")], 0)
    assert fixture.captain.api.get(f"{get_phase_api_path('test')}/report?split=public").status_code == 403
    publish_results(fixture.get_viewer(fixture.organizer), fixture.get_phase("test"))
    assert get_visible_statistics() == ([([1, 1], "A"), ([0, 0], "B")], -1)
    assert fetch_report(fixture.visitor, query="?split=public")["split"] == "private"


def generate_value(task_type, rng):
    labels = rng.sample("012", 3)
    return {"ranking": ",".join(labels), "multilabel": ",".join(labels[:2]), "regression": rng.random()}[task_type]


@pytest.mark.parametrize(
    ("task_type", "primary", "tables"),
    [
        ("ranking", "coverage_error", "ranking labels confusions confused-pairs unsolved vote"),
        ("ranking", "macro_f1", "ranking labels confusions confused-pairs unsolved vote"),
        ("multilabel", "jaccard", "ranking labels unsolved vote"),
        ("regression", "rmse", "ranking unsolved vote"),
    ],
)
def test_every_task_type_renders_pages_and_downloads(db, task_type, primary, tables):
    def generate_values(seed):
        rng = random.Random(seed)
        return [generate_value(task_type, rng) for _ in range(60)]

    gold = [answer[0] for answer in generate_values(0)] if task_type == "ranking" else generate_values(0)
    subtask = {"slug": "english", "type": task_type, "primary": primary, "phases": {"test": {"gold": "gold.tsv"}}}
    subtask |= {} if task_type == "regression" else {"labels": "labels.txt"}

    def encode_with_ids(values):
        return encode_lines(f"item{row}\t{value}" for row, value in enumerate(values))

    fixture = CompetitionFixture(subtasks=[subtask], files={"gold.tsv": encode_with_ids(gold)})
    clients = [fixture.captain, fixture.rival, fixture.add_team("Moles")]
    uploads = [
        fixture.upload(user_client, encode_with_ids(generate_values(seed)), "test")
        for user_client, seed in zip(clients, (1, 2, 2), strict=True)
    ]
    run_queued_jobs()
    report = fetch_report(fixture.organizer)["tables"]
    assert list(report) == [*tables.split(), "progress", "sizes", "similar-files"]
    ranking = report["ranking"]["rows"]
    assert all(row["interval"][0] < row[primary] < row["interval"][1] and row["group"] for row in ranking)
    assert report["vote"]["rows"][0][primary] == ranking[0][primary]
    assert report["unsolved"]["rows"][0]["item"].startswith("item")
    for key, table in report.items():
        for suffix in ("tex", "md", "csv", *(("svg", "pdf") if table["figure"] else ())):
            assert (
                fixture.organizer.api.get(f"{get_phase_api_path('test')}/report?file={key}.{suffix}").status_code == 200
            )
    assert (
        fetch_when_ready(
            fixture.organizer, f"{get_phase_api_path('test')}/compare?a={uploads[1].pk}&b={uploads[2].pk}"
        ).json()["p_value"]
        == 1
    )
    for path in ("", "report/", f"compare/?a={uploads[1].pk}&b={uploads[2].pk}"):
        assert "Moles" in fixture.organizer.page.get(get_board_path("test") + path).text
    assert "Progress over time" in fixture.organizer.page.get(f"/submissions/{uploads[0].pk}/analysis/").text


@needs_sandbox
def test_custom_scorer_report_has_only_score_tables(db):
    fixture = CustomScorerFixture()
    a, b = fixture.submit_answer(fixture.captain, "a b c x"), fixture.submit_answer(fixture.rival, "a x x x")
    run_due_analyses()
    assert list(fetch_report(fixture.organizer, "trial")["tables"]) == ["ranking", "progress"]
    assert (
        "| 1 | Otters | 0.750 | 1 | 0 |"
        in fixture.organizer.api.get(f"{get_phase_api_path()}/report?file=ranking.md").text
    )
    comparison = fixture.visitor.api.get(f"{get_phase_api_path()}/compare?a={a.pk}&b={b.pk}").json()
    assert (comparison["tables"]["scores"]["rows"][2]["right"], "p_value" in comparison) == (0.5, False)
    for path in (f"{get_board_path()}report/", f"{get_board_path()}compare/", f"/submissions/{a.pk}/analysis/"):
        assert "0.750" in fixture.organizer.page.get(path).text
    assert not Analysis.objects.exclude(status="done")


def test_empty_phase_has_empty_report_and_comparison(fixture):
    assert list(fetch_report(fixture.organizer)["tables"]) == ["sizes"]
    assert "No ranked entries yet" in fixture.organizer.page.get(f"{get_board_path('test')}report/").text
    assert "Nothing to compare yet" in fixture.visitor.page.get(f"{get_board_path()}compare/").text
    assert fixture.visitor.page.get(f"{get_board_path()}compare/?a=x").status_code == 404


@pytest.mark.parametrize("subject", ["report public", "board"])
def test_failed_analysis_returns_409(three_team_board, subject):
    three_team_board.organizer.api.get(f"{get_phase_api_path('test')}/report")
    Analysis.objects.filter(subject=subject).update(claim_count=5)
    run_queued_jobs()
    response = three_team_board.organizer.api.get(f"{get_phase_api_path('test')}/report")
    assert (response.status_code, Analysis.objects.filter(status="queued").count()) == (409, 0)


def test_rendering_figure_does_not_import_numpy(tmp_path):
    program = """
import sys, django
django.setup()
import tallyboard.urls, leaderboard.templatetags.reports
from leaderboard.rendering.drawing import Drawing
Drawing("", 1, 1).render_pdf()
sys.exit("numpy" in sys.modules)
"""
    environment = {"DJANGO_SETTINGS_MODULE": "tallyboard.settings", "TALLYBOARD_HOME": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0


def test_downloads_and_sizes_name_the_split(db):
    fixture = create_large_competition(test={"private": {"share": 0.7, "seed": 1}})
    submit_run(fixture, fixture.captain, range(30))
    sizes = {row["data"]: row["items"] for row in fetch_report(fixture.organizer)["tables"]["sizes"]["rows"]}
    assert (sizes["Test phase, private items"], sizes["Test phase, public items"]) == (210, 90)
    for split in ("public", "private"):
        fetch_report(fixture.organizer, query=f"?split={split}")
        response = fixture.organizer.api.get(f"{get_phase_api_path('test')}/report?split={split}&file=ranking.tex")
        assert f'"emoji-english-test-{split}-ranking.tex"' in response["Content-Disposition"]
        assert rf"\label{{tab:emoji-english-test-{split}-ranking}}" in response.text
        assert f"Ranking (English, Test, {split} items)." in response.text
