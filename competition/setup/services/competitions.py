"""Creating, editing, opening and deleting a competition, and managing its organizers and pages."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from django.core.files import File
from django.db import IntegrityError, transaction

from baselines.datasets import TEMPLATES
from competition.core.errors import ConfirmationRequired, Conflict, assign_errors_to_field
from competition.core.text import build_unique_slug
from competition.definitions.images import IMAGE_EXTENSIONS, validate_logo
from competition.gold.confirmations import find_leaks
from competition.jobs.dispatch import start_background_job
from competition.models import (
    BackgroundJob,
    Competition,
    MembersOnly,
    Page,
    Queue,
    Registration,
    Team,
    User,
    Visibility,
    list_phases,
    mark_boards_changed,
    record_audit_entry,
)
from competition.permissions.gold_visibility import ConfirmedFiles
from competition.permissions.settings import require_no_published_phase, validate_divisions, validate_domains
from competition.permissions.viewer import Viewer, require_creator
from competition.schema import Question
from competition.setup.services.editing import save_fields, validate_unique_title
from competition.setup.services.jobs import store_data_upload, store_upload
from competition.setup.services.phases import delete_unused_phase
from competition.teams.services.administration import grant_organizer_role, revoke_organizer_role
from competition.teams.services.members import lock_all_phases, reset_pseudonyms
from scoring.errors import UserError
from scoring.messages import format_examples
from scoring.task import MEGABYTE

MAX_LOGO_BYTES = 2 * MEGABYTE


def generate_competition_slug(title: str) -> str:
    return build_unique_slug(title, "competition", set(Competition.objects.values_list("slug", flat=True)))


def save_competition(competition: Competition, **fields: Any) -> list[str]:
    if "slug" in fields and not fields["slug"][:1].isalnum():
        with assign_errors_to_field("slug"):
            raise UserError("An address starts with a letter or a digit.")
    try:
        return save_fields(competition, **fields)
    except IntegrityError as error:
        with assign_errors_to_field("slug"):
            raise Conflict(f"Another competition has the address {competition.slug}. Choose another.") from error


@transaction.atomic
def create_blank_competition(user: User, title: str, slug: str = "") -> Competition:
    require_creator(user)
    competition = Competition()
    save_competition(competition, title=title, slug=slug or generate_competition_slug(title))
    competition.organizers.add(user)
    record_audit_entry(competition, user, "Created the competition.")
    return competition


def start_template_import(user: User, template: str, slug: str = "") -> BackgroundJob:
    require_creator(user)
    if template not in TEMPLATES:
        raise UserError(f"There is no such template. Choose from: {', '.join(TEMPLATES)}.")
    arguments = {"template": template, "slug": slug}
    return start_background_job("setup.import_template", user=user, queue=Queue.BULK, arguments=arguments)


def start_zip_import(
    user: User, upload: File[Any], slug: str = "", confirmed: ConfirmedFiles | None = None
) -> BackgroundJob:
    require_creator(user)
    arguments = {"file": store_data_upload(upload).pk, "slug": slug, "confirmed": confirmed}
    # A bundle can include a scorer, and only workers on the custom queue can check that the sandbox is available.
    return start_background_job("setup.import_zip", user=user, queue=Queue.CUSTOM, arguments=arguments)


@transaction.atomic
def change_details(viewer: Viewer, **fields: Any) -> Competition:
    """`fields` are slug, logo, terms, and any of `SETTING_KEYS` but `questions`, which `set_questions` changes."""
    competition = viewer.lock_as_organizer()
    if fields.get("slug", competition.slug) != competition.slug and competition.visibility != Visibility.DRAFT:
        raise Conflict("Only a draft's address can change, since links and scripts depend on it.")
    is_made_invitation_only = fields.get("registration") == Registration.INVITATION != competition.registration
    if is_made_invitation_only and competition.visibility == Visibility.DRAFT:
        fields.setdefault("members_only", MembersOnly.ALL)
    with change_divisions(competition):
        changed = save_competition(competition, **fields)
    if {"allowed_domains", "blocked_domains"}.intersection(changed):
        validate_domains(competition)
    if "pseudonyms" in changed:
        reset_pseudonyms(competition)
    if changed:
        viewer.record_action(f"Changed the competition's {', '.join(changed).replace('_', ' ')}.")
    return competition


@contextmanager
def change_divisions(competition: Competition) -> Iterator[None]:
    """Validate what the block does to the divisions of the locked `competition`, and update its boards."""

    def get_division_keys() -> set[tuple[str, bool]]:
        return {(division.name, division.is_per_upload) for division in competition.divisions}

    old_divisions, old_keys = competition.divisions, get_division_keys()
    yield
    validate_divisions(competition)
    if competition.divisions != old_divisions:
        lock_all_phases(competition)
        if get_division_keys() != old_keys:
            require_no_published_phase(competition, "divisions")
        mark_boards_changed(competition)


@transaction.atomic
@assign_errors_to_field("logo")
def set_logo(viewer: Viewer, upload: File[Any] | None) -> None:
    viewer.require_organizer()
    if upload and (PurePath(upload.name or "").suffix.lower() not in IMAGE_EXTENSIONS or upload.size > MAX_LOGO_BYTES):
        raise UserError(f"A logo is a PNG, JPEG, GIF, WebP or SVG image of up to {MAX_LOGO_BYTES // MEGABYTE} MB.")
    if upload:
        validate_logo(upload.name or "", b"".join(upload.chunks()))
    change_details(viewer, logo=store_upload(upload) if upload else None)


@transaction.atomic
def set_questions(viewer: Viewer, questions: list[Question], renames: Mapping[str, str]) -> None:
    """Answers are keyed by question text, so they are rekeyed by `renames` (old text -> new text)."""
    competition = viewer.lock_as_organizer()
    texts = [question.text for question in questions]
    if duplicates := sorted({text for text in texts if texts.count(text) > 1}):
        raise UserError(f"{format_examples(duplicates)} is asked twice. Ask each question once.")
    with change_divisions(competition):
        if save_fields(competition, questions=[question.model_dump() for question in questions]):
            viewer.record_action("Changed the questions to teams.")
    if renames:
        teams = list(competition.teams.select_for_update(no_key=True).only("answers", "competition"))
        for team in teams:
            renamed = {new: team.answers.pop(old) for old, new in renames.items() if old in team.answers}
            team.answers |= renamed
        Team.objects.bulk_update(teams, ["answers"], batch_size=500)


@transaction.atomic
def set_visibility(viewer: Viewer, visibility: str) -> None:
    competition = viewer.lock_as_organizer()
    was_draft, is_draft = competition.visibility == Visibility.DRAFT, visibility == Visibility.DRAFT
    if was_draft and not is_draft and not list_phases(competition).filter(scoring__isnull=False).exists():
        raise Conflict("There is nothing to compete in yet. Add a gold file first.")
    leaks = find_leaks(competition) if was_draft and not is_draft else []
    if leak := next((leak for leak in leaks if not leak.download.is_withheld), None):
        raise ConfirmationRequired(f"{leak.message} To open anyway, confirm the download first ({leak.confirmation}).")
    if is_draft and not was_draft and competition.teams.exists():
        raise Conflict("Teams have registered, and a draft would lock them out. Make it unlisted instead.")
    if save_fields(competition, visibility=visibility):
        viewer.record_action(f"Made the competition {'a draft' if is_draft else visibility}.")


@transaction.atomic
def delete_competition(viewer: Viewer) -> None:
    competition = viewer.lock_as_organizer()
    if competition.visibility != Visibility.DRAFT or competition.teams.exists():
        raise Conflict("Only a draft without teams can be deleted.")
    for phase in list_phases(competition):
        delete_unused_phase(phase)
    competition.delete()


@transaction.atomic
@assign_errors_to_field("username")
def add_organizer(viewer: Viewer, username: str) -> User:
    competition = viewer.lock_as_organizer()
    user = User.objects.filter(username__iexact=username, is_active=True).first()
    if user is None:
        raise UserError(f"Nobody here has the username {username}. Ask them to sign up first.")
    if not competition.organizers.contains(user):
        grant_organizer_role(competition, user)
        viewer.record_action(f"Made {user} an organizer.")
    return user


@transaction.atomic
def remove_organizer(viewer: Viewer, user: User) -> None:
    competition = viewer.lock_as_organizer()
    if not competition.organizers.filter(is_active=True).exclude(pk=user.pk).exists():
        raise Conflict("A competition needs an organizer. Add another one first.")
    revoke_organizer_role(competition, user)
    viewer.record_action(f"Removed {user} from the organizers.")


@transaction.atomic
def create_or_update_page(viewer: Viewer, page: Page | None, title: str, body: str) -> Page:
    competition = viewer.lock_as_organizer()
    others = [other for other in competition.pages.all() if other != page]
    validate_unique_title(title, [other.title for other in others], "page")
    page = page or Page(competition=competition, position=others[-1].position + 1 if others else 0)
    if save_fields(page, title=title, body=body):
        viewer.record_action(f"Wrote the page {page}.")
    return page


@transaction.atomic
def move_page_up(viewer: Viewer, page: Page) -> None:
    pages = list(viewer.lock_as_organizer().pages.all())
    index = pages.index(page)
    pages.insert(max(index - 1, 0), pages.pop(index))
    for position, other in enumerate(pages):
        save_fields(other, position=position)
    viewer.record_action(f"Moved the page {page} up.")


@transaction.atomic
def delete_page(viewer: Viewer, page: Page) -> None:
    viewer.require_organizer()
    page.delete()
    viewer.record_action(f"Deleted the page {page}.")
