import pytest

from competition.mail.recipients import parse_recipients
from competition.models import Invitation
from scoring.errors import UserError

INVITATIONS_PATH = "/competitions/emoji/manage/teams/invitations/"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a@example.org b@example.org\tc@example.org", ["a@example.org", "b@example.org", "c@example.org"]),
        ("a@example.org,b@example.org; A@example.org", ["a@example.org", "b@example.org"]),
        ("Ada Lovelace,ada@example.org", ["Ada Lovelace <ada@example.org>"]),
        ("ada@example.org\tAda Lovelace", ["Ada Lovelace <ada@example.org>"]),
        ("ada@example.org (Ada)", ["Ada <ada@example.org>"]),
        ("Jo<jo@example.org>", ["Jo <jo@example.org>"]),
        ('"jo@example.org" <jo@example.org>', ["jo@example.org"]),
        ('"Li, Jo" <jo@example.org>, Zoë <z@example.org>', ["Li, Jo <jo@example.org>", "Zoë <z@example.org>"]),
        ("Li, Jo <jo@example.org>; Bo <bo@example.org>", ["Li, Jo <jo@example.org>", "Bo <bo@example.org>"]),
        ("o'neil+task@example.org", ["o'neil+task@example.org"]),
        ("J.R.R. Tolkien, Ph.D. (GPT-4.5)", ["J.R.R. Tolkien, Ph.D. (GPT-4.5)"]),
        ("The Moles, Turin", ["The Moles, Turin"]),
        ("می\u200cخواهم", ["می\u200cخواهم"]),
    ],
)
def test_recipients_are_parsed(line, expected):
    assert list(map(str, parse_recipients([line]))) == expected


@pytest.mark.parametrize(
    "line",
    [
        "ada.example.org",
        "Ada Lovelace <ada.example.org>",
        "Ada Lovelace\tada.example.org",
        "a@example.org b.example.org c.example.org",
        "ada@example",
        "ada@example,org",
        "ada@@example.org",
        "ada @example.org",
        "a@example.org, b.example.org",
        "a@example.org b.example.org c@example.org",
        "a@example.org, b.example.org, c@example.org",
        "a@example.org b@example",
        "x" * 100_000,
    ],
    ids=lambda line: line[:50],
)
def test_mistyped_recipient_is_rejected(line):
    with pytest.raises(UserError, match=r"e-mail address|at most 254"):
        parse_recipients([line])


def test_form_previews_recipients_before_sending(fixture, mailbox):
    client, fields = fixture.organizer.page, {"recipients": "Jo<jo@example.org>\nThe Moles"}
    html = client.post(INVITATIONS_PATH, fields).text
    assert "jo@example.org <small>Jo</small>" in html and "No address" in html
    response = client.post(INVITATIONS_PATH, {"recipients": "jo@example", "send": ""})
    assert "jo@example" in response.context["form"].errors["recipients"][0]
    assert not Invitation.objects.exists()
    client.post(INVITATIONS_PATH, fields | {"send": ""})
    assert [invitation.recipient for invitation in Invitation.objects.all()] == ["The Moles", "Jo <jo@example.org>"]
