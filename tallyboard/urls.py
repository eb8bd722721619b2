from django.urls import include, path

from tallyboard.api import api
from tallyboard.middleware import errors

urlpatterns = [
    path("api/v1/", api.urls),
    path("", include("tallyboard.monitoring.health")),
    path("", include("leaderboard.boards.urls")),
    path("", include("leaderboard.publication.urls")),
    path("", include("leaderboard.decisions.urls")),
    path("", include("leaderboard.manual_scores.urls")),
    path("", include("leaderboard.corrections.urls")),
    path("", include("leaderboard.track_actions.urls")),
    path("", include("leaderboard.exports.urls")),
    path("", include("leaderboard.reports.urls")),
    path("", include("competition.setup.urls")),
    path("", include("leaderboard.updates.urls")),
    path("", include("competition.community.urls")),
    path("", include("competition.starter_kits.urls")),
    path("", include("competition.overview.urls")),
    path("", include("competition.submissions.urls")),
    path("", include("competition.teams.urls")),
    path("", include("competition.team_actions.urls")),
    path("", include("competition.rosters.urls")),
    path("", include("competition.mail.urls")),
    path("", include("competition.accounts.urls")),
    path("accounts/", include("allauth.urls")),
]

handler404 = errors.handle_not_found
handler500 = errors.handle_server_error
