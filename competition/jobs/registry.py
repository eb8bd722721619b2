"""Maps the handler key that a job row stores to its function. Keys never change, so functions can move."""

# Dotted paths, so that only workers import the handlers and NumPy. Other apps add theirs in `AppConfig.ready`.
HANDLERS = {
    "files.delete_orphans": "competition.setup.workers.delete_orphaned_files",
    "setup.add_downloads": "competition.setup.workers.add_downloads",
    "setup.add_subtask": "competition.setup.workers.add_subtask",
    "setup.audit_data": "competition.setup.workers.audit_data",
    "setup.change_scoring": "competition.setup.workers.change_scoring",
    "setup.detect_tracks": "competition.definitions.workers.detect_tracks",
    "setup.import_roster": "competition.rosters.workers.import_roster",
    "setup.import_template": "competition.setup.workers.import_template",
    "setup.import_tracks": "competition.definitions.workers.import_tracks",
    "setup.import_zip": "competition.setup.workers.import_zip",
    "setup.preview_gold": "competition.setup.workers.preview_gold",
    "setup.set_code": "competition.setup.workers.set_code",
    "setup.set_test_text": "competition.setup.workers.set_test_text",
    "setup.set_training_data": "competition.setup.workers.set_training_data",
    "starter_kits.train_baseline": "competition.starter_kits.workers.train_baseline",
    "starter_kits.write_sample": "competition.starter_kits.workers.write_sample",
    "submissions.check_file": "competition.submissions.workers.check_file",
    "submissions.check_program": "competition.evaluation.execution.check_program",
    "submissions.execute": "competition.evaluation.execution.execute_submission",
    "submissions.score": "competition.evaluation.runner.score_submission",
}
