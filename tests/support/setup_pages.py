"""A test client for the setup pages."""

from html import unescape

from competition.models import Competition, Phase
from competition.setup.forms.subtasks import format_label_list
from competition.setup.services.phases import get_phase_rules
from competition.web.datetimes import ZonedDateTimeInput
from tests.support.factories import build_upload, run_queued_jobs


class SetupClient:
    """Request methods run the queued jobs after a POST, follow redirects, and return the final page's text."""

    def __init__(self, user_client, slug="emoji"):
        self.client, self.slug = user_client.page, slug

    @property
    def competition(self):
        return Competition.objects.get(slug=self.slug)

    def get_phase(self, subtask, slug):
        return Phase.objects.get(subtask__competition__slug=self.slug, subtask__slug=subtask, slug=slug)

    def build_url(self, path):
        return path if path.startswith("/") else f"/competitions/{self.slug}/manage/setup/{path}"

    def get(self, path=""):
        response = self.client.get(self.build_url(path), follow=True)
        self.current_path = response.request["PATH_INFO"]
        return unescape(response.text)

    def post(self, path, action="", **fields):
        response = self.client.post(self.build_url(path), {"operation": action, **fields})
        run_queued_jobs()
        return self.get(response.url) if response.status_code == 302 else unescape(response.text)

    def upload_file(self, content, path="subtasks/", action="gold", name="gold.txt"):
        return self.post(path, action, file=build_upload(content, name))

    def confirm_gold(self, **fields):
        return self.post(self.current_path, "confirm", **fields)

    def add_subtask(self, title, gold, **fields):
        self.upload_file(gold)
        defaults = {"primary": "macro_f1", "results": "public", "phases": ["evaluation"]}
        return self.confirm_gold(title=title, **defaults | fields)

    def change_rules(self, subtask, slug, **changes):
        phase = self.get_phase(subtask, slug)
        fields = {name: value for name, value in get_phase_rules(phase).items() if value is not None}
        for name in ("opens", "closes"):
            parts = ZonedDateTimeInput().decompress(fields.pop(name, None))
            fields |= build_datetime_fields(name, *(part or "" for part in parts))
        return self.post(f"schedule/{subtask}/{slug}/", "rules", **fields | {"subtasks": [phase.subtask_id]} | changes)

    def change_scoring(self, slug, **changes):
        subtask = self.competition.subtasks.get(slug=slug)
        fields = {
            "type": subtask.task.type,
            "primary": subtask.primary,
            "label_list": format_label_list(subtask.task.labels),
        }
        return self.post(f"subtasks/{slug}/", "scoring", **fields | changes)


def build_datetime_fields(name, day, time, zone="UTC"):
    return {f"{name}_day": day, f"{name}_time": time, f"{name}_zone": zone}
