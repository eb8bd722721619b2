"""Fills a competition with generated teams, uploads, posts and mails, for tests and benchmarks."""

import random
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from competition.models import Announcement, AuditEntry, Delivery, Membership, Post, Submission, Team, User, list_phases

INVALID_REASONS = ["wrong number of lines", "unknown label", "unknown label", "unreadable file"]


def generate_community_data(competition, team_indices, uploads_per_team):
    """Create a team per number, whose one member has a question, a reply and a delivery. 10% of uploads are invalid."""
    rng, now, phases = random.Random(0), timezone.now(), list(list_phases(competition))
    common_fields = {"competition": competition}
    users = User.objects.bulk_create(
        User(username=f"u{number}", email=f"u{number}@example.org") for number in team_indices
    )
    teams = Team.objects.bulk_create(
        Team(name=f"Team {number}", folded_name=f"team {number}", **common_fields) for number in team_indices
    )
    Membership.objects.bulk_create(
        Membership(team=team, user=user, **common_fields) for team, user in zip(teams, users, strict=True)
    )
    Submission.objects.bulk_create(
        Submission(
            team=team,
            phase=rng.choice(phases),
            file_id=phases[0].scoring.gold_id,
            received_at=now - timedelta(days=rng.triangular(0, 60, 5)),
            **(
                {"status": "invalid", "reason": rng.choice(INVALID_REASONS)}
                if rng.random() < 0.1
                else {"status": "scored"}
            ),
        )
        for team in teams
        for _ in range(uploads_per_team)
    )
    post_fields = {"title": "Generated", "body": "A generated text of ordinary length. " * 10} | common_fields
    Post.objects.bulk_create(Post(author=user, **post_fields) for user in users)
    question = competition.posts.first()
    Post.objects.bulk_create(Post(author=user, question=question, **post_fields) for user in users)
    Announcement.objects.bulk_create(
        Announcement(audience="uploaded", phase=phases[0], by_email=True, **post_fields)
        for _ in range(len(users) // 50 + 1)
    )
    announcement = competition.announcements.last()
    Delivery.objects.bulk_create(
        Delivery(announcement=announcement, user=user, outcome="sent", **common_fields) for user in users
    )
    AuditEntry.objects.bulk_create(AuditEntry(actor=user, action="Generated.", **common_fields) for user in users)
    if connection.vendor == "postgresql":  # autovacuum has not run, and plans for empty tables take minutes
        connection.cursor().execute("ANALYZE")


def build_community_requests(fixture):
    """Map each list page or endpoint to a function that requests it."""
    competition_path, api = "/competitions/emoji", "/api/v1/competitions/emoji"
    organizer, member = fixture.organizer, fixture.captain
    question, announcement = fixture.competition.posts.first(), fixture.competition.announcements.last()
    draft = {"title": "Hello", "body": "Hello", "audience": "uploaded"}
    return {
        "dashboard": lambda: organizer.page.get(f"{competition_path}/manage/"),
        "announcements": lambda: organizer.page.get(f"{competition_path}/manage/announcements/"),
        "recipients": lambda: organizer.page.post(f"{competition_path}/manage/announcements/new/", draft),
        "mails": lambda: organizer.page.get(f"{competition_path}/manage/announcements/{announcement.pk}/mail/"),
        "outbox": lambda: organizer.page.get(f"{competition_path}/manage/outbox/"),
        "audit log": lambda: organizer.page.get(f"{competition_path}/manage/audit-log/"),
        "overview": lambda: member.page.get(f"{competition_path}/"),
        "news": lambda: member.page.get(f"{competition_path}/news/"),
        "forum": lambda: member.page.get(f"{competition_path}/forum/"),
        "thread": lambda: organizer.page.get(f"{competition_path}/forum/{question.pk}/"),
        "API announcements": lambda: member.api.get(f"{api}/announcements"),
        "API recipients": lambda: organizer.api.get(f"{api}/announcements/recipients"),
        "API audit log": lambda: organizer.api.get(f"{api}/audit-log"),
    }
