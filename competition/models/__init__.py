"""All of the app's models. Code outside this package imports them from here."""

from competition.models.accounts import AdministrationEntry, Token, User
from competition.models.code import RESOURCE_METRICS, CodeProtocol, CodeSetup, EnvironmentInfo
from competition.models.community import MAX_BODY_LENGTH, MAX_TITLE_LENGTH, Announcement, Audience, MutedUser, Post
from competition.models.competitions import (
    LANGUAGE_PLACEHOLDER,
    AuditEntry,
    Competition,
    Division,
    MembersOnly,
    MissingRule,
    Page,
    Registration,
    Subtask,
    Track,
    Visibility,
    deserialize_task,
    list_metrics,
    record_audit_entry,
)
from competition.models.entries import Entry, RankingStatus, mark_board_changed, mark_boards_changed, mark_entry_changed
from competition.models.files import StoredFile, build_zip_response, delete_stored_file
from competition.models.images import PAGE_IMAGE_DIRECTORY, PageImage
from competition.models.item_scorers import SandboxedItemScorer, deserialize_item_scorer
from competition.models.jobs import (
    LEASE_DURATION,
    UNFINISHED_STATUSES,
    BackgroundJob,
    Job,
    Queue,
    Status,
    compute_lease_expiry,
    is_code_queue,
    list_job_models,
    list_queues,
)
from competition.models.mail import Delivery, DeliveryStatus, Mailing
from competition.models.phases import (
    Download,
    Phase,
    Program,
    ResultVisibility,
    ScoringVersion,
    SelectionRule,
    Slice,
    build_timeline,
    generate_split_seed,
    list_phases,
    lock_phases,
    parse_item_ids,
)
from competition.models.submissions import (
    Correction,
    Execution,
    Output,
    Result,
    Split,
    Submission,
    UploadBatch,
    compute_sort_score,
)
from competition.models.teams import (
    Admission,
    FormerMembership,
    FormerOrganizer,
    Invitation,
    Membership,
    Team,
    Terms,
    TermsAcceptance,
    generate_invite_code,
    hash_terms,
)
