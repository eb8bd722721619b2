"""Turns a roster into invitations."""

from typing import Any

from django.core.files import File

from competition.core.errors import TooLarge
from competition.mail.recipients import get_recipient_key
from competition.models import BackgroundJob, Invitation, StoredFile
from competition.permissions.viewer import Viewer
from competition.rosters.parsing import ROSTER_LIMITS, Student, build_student
from competition.setup.services.jobs import start_setup_job
from competition.teams.services.invitations import send_invitation


def start_roster_import(viewer: Viewer, upload: File[Any], *, send_email: bool, site_url: str) -> BackgroundJob:
    viewer.require_organizer()
    if upload.size > ROSTER_LIMITS.upload_bytes:
        raise TooLarge(ROSTER_LIMITS.upload_bytes)
    file = StoredFile.store_file(upload)
    return start_setup_job(viewer, "setup.import_roster", file=file.pk, send_email=send_email, site_url=site_url)


def get_student_key(invitation: Invitation) -> str:
    if invitation.roster_row:
        return build_student(dict(invitation.roster_row)).key
    return get_recipient_key(invitation.recipient)


def invite_students(viewer: Viewer, students: list[Student], *, send_email: bool, site_url: str) -> dict[str, int]:
    """A student who is already invited keeps the link, and is mailed at most once. Call it in a transaction."""
    competition = viewer.lock_as_organizer()
    existing = {get_student_key(invitation): invitation for invitation in competition.invitations.all()}
    mailed_ids = set(competition.deliveries.values_list("invitation", flat=True))
    for student in students:
        invitation = existing.get(student.key) or Invitation(competition=competition)
        invitation.recipient, invitation.roster_row = str(student.recipient), list(student.cells.items())
        invitation.save()
        if send_email and student.recipient.address and not invitation.team_id and invitation.pk not in mailed_ids:
            send_invitation(invitation, student.recipient.address, site_url)
    new_count = sum(student.key not in existing for student in students)
    viewer.record_action(f"Imported a roster. Students: {len(students)}, of whom new: {new_count}.")
    without_address = sum(not student.recipient.address for student in students)
    return {"students": len(students), "new": new_count, "without_address": without_address}
