"""Rules for a competition's settings, shared by the import and the set-up services."""

from collections import Counter

from django.conf import settings

from competition.core.errors import Conflict
from competition.core.text import is_displayable
from competition.models import Competition, list_phases
from scoring.errors import UserError

MAX_DIVISIONS = 20
MAX_DIVISION_NAME_LENGTH = 100


def validate_domains(competition: Competition) -> None:
    if (competition.allowed_domains or competition.blocked_domains) and not settings.EMAIL_URL:
        raise Conflict(
            "Allowing or blocking e-mail domains needs confirmed addresses, and this site sends no e-mail. "
            "Ask its operator to set TALLYBOARD_EMAIL_URL."
        )


def validate_divisions(competition: Competition) -> None:
    questions = [question for question in competition.questions if question.get("divisions")]
    for question in filter(None, [*questions, competition.upload_question]):
        if len(question["choices"]) < 2:
            raise UserError(f"“{question['text']}” makes divisions, so it needs at least two answers to choose from.")
    names = [division.name for division in competition.divisions]
    if len(names) > MAX_DIVISIONS:
        raise UserError(f"A competition has at most {MAX_DIVISIONS} divisions, and these answers make {len(names)}.")
    name_counts = Counter(map(str.casefold, names))
    for name in names:
        if len(name) > MAX_DIVISION_NAME_LENGTH or name != name.strip() or not is_displayable(name):
            raise UserError(f"A division's name has 1 to {MAX_DIVISION_NAME_LENGTH} characters, unlike {name[:40]!r}.")
        if name_counts[name.casefold()] > 1:
            raise UserError(f"Two divisions would be called {name}. Reword one of the answers.")


def require_no_published_phase(competition: Competition, setting: str) -> None:
    """For a `setting` that sealed rankings depend on. Requires all phase locks."""
    if phase := list_phases(competition).exclude(published_at=None).first():
        raise Conflict(f"{phase} is published, so the {setting} can no longer change.")
