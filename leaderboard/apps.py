from django.apps import AppConfig

from competition.jobs.registry import HANDLERS


class LeaderboardConfig(AppConfig):
    name = "leaderboard"

    def ready(self) -> None:
        HANDLERS["corrections.recompute_micro_f1"] = "leaderboard.corrections.workers.recompute_micro_f1"
        HANDLERS["corrections.rescore"] = "leaderboard.corrections.workers.rescore_phase"
        HANDLERS["reports.analyze"] = "leaderboard.reports.workers.analysis.run_analysis"
        HANDLERS["setup.update_competition"] = "leaderboard.updates.workers.run_update"
