from competition.models import Output, Program, ScoringVersion
from tests.routes.table import SIGN_IN, RouteCase


def add_scorer_output(fixture):
    """Stores a scorer report that contains the hidden score. Nothing is run, so this needs no sandbox."""
    scoring = fixture.get_phase("test").scoring
    program = Program.objects.create(archive=scoring.gold, command=[], seconds=1, show_report=not scoring.split_rule)
    ScoringVersion.objects.filter(pk=scoring.pk).update(
        program=program, part_fingerprints={scoring.fingerprint: "gold"}
    )
    report = str(fixture.blind.results.get(split=fixture.split).scores).encode()
    Output.objects.create(submission=fixture.blind, scoring=scoring, report=report)


ROWS = [
    RouteCase("GET", "/submissions/{fixture.blind.pk}/report/", (SIGN_IN, 404, 404, 200, 404), setup=add_scorer_output)
]
