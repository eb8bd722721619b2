"""Job rows stored the dotted path of their handler. They store a key of the handler registry instead."""

from typing import Any

from django.db import migrations

KEYS_BY_PATH = {
    "competition.community.mailing.send_batch": "community.send_announcement",
    "competition.setup.leftovers.tidy": "files.delete_orphans",
    "competition.setup.workers.downloads.add": "setup.add_downloads",
    "competition.setup.workers.auditing.run": "setup.audit_data",
    "competition.setup.workers.rescoring.change": "setup.change_scoring",
    "competition.setup.workers.importing.from_template": "setup.import_template",
    "competition.setup.workers.importing.from_zip": "setup.import_zip",
    "competition.setup.workers.reading.read": "setup.preview_gold",
    "competition.setup.workers.downloads.set_test_text": "setup.set_test_text",
    "competition.kits.trainer.train": "starter_kits.train_baseline",
    "competition.kits.samples.write_sample": "starter_kits.write_sample",
    "competition.submissions.checking.check_file": "submissions.check_file",
    "competition.teams.admission.send_letter": "teams.send_email",
    "leaderboard.corrections.micro_f1.recompute_micro_f1": "corrections.recompute_micro_f1",
}


def replace_handlers(replacements: dict[str, str]) -> Any:
    def replace(apps: Any, schema_editor: Any) -> None:
        for old, new in replacements.items():
            apps.get_model("competition", "Errand").objects.filter(handler=old).update(handler=new)

    return replace


class Migration(migrations.Migration):
    dependencies = [("competition", "0005_download_confirmations"), ("leaderboard", "0002_recompute_micro_f1")]
    operations = [
        migrations.RunPython(
            replace_handlers(KEYS_BY_PATH), replace_handlers({key: path for path, key in KEYS_BY_PATH.items()})
        )
    ]
