"""Parses the names and email addresses that an organizer types or pastes."""

import re
from collections.abc import Iterable
from email.utils import getaddresses
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from competition.core.text import is_displayable
from scoring.errors import UserError

MAX_RECIPIENT_COUNT = 200
MAX_RECIPIENT_LENGTH = 254
QUOTED_NAME = re.compile(r'"[^"]*+"(?=\s*<)')
# A word that contains "@", with its angle brackets if it has them.
ADDRESS = re.compile(r'<?(?<![^\s,;<>()"])([^\s,;<>()"@]*+@[^\s,;<>()"]*+)>?')
# A word that ends like a domain name, unlike the abbreviations in "J.R.R. Tolkien" or "Ph.D. students".
DOMAIN_LIKE_WORD = re.compile(r".+\.[^\W\d_]{2,}")


class Recipient(NamedTuple):
    name: str
    address: str  # empty if the organizer passes the link on

    def __str__(self) -> str:
        return f"{self.name} <{self.address}>" if self.name and self.address else self.name or self.address

    @property
    def key(self) -> str:
        return self.address.lower() or self.name


def parse_recipients(lines: Iterable[str]) -> list[Recipient]:
    """Return the distinct recipients. Text that is not understood raises `UserError`, and is never dropped."""
    recipients: dict[str, Recipient] = {}
    for line in lines:
        for recipient in parse_line(" ".join(line.split())):
            validate_recipient(recipient)
            recipients.setdefault(recipient.key, recipient)
    if not 0 < len(recipients) <= MAX_RECIPIENT_COUNT:
        raise UserError(f"Name 1 to {MAX_RECIPIENT_COUNT} recipients at a time.")
    return list(recipients.values())


def parse_line(line: str) -> list[Recipient]:
    line = QUOTED_NAME.sub(lambda match: "" if "@" in match[0] else match[0], line)
    addresses = ADDRESS.findall(line)
    if not addresses:
        if contains_mistyped_address(line):
            raise build_address_error(line)
        return [Recipient(line, "")] if line else []
    if len(addresses) == 1:  # the rest is the name, as in a spreadsheet row
        name = " ".join(ADDRESS.sub(" ", line).replace("( )", "").split()).strip(' ,;"()')
        if contains_mistyped_address(name) and "<" not in line:
            raise build_address_error(name)
        return [Recipient(name, addresses[0])]
    if ";" in line:
        return [recipient for part in line.split(";") for recipient in parse_line(part.strip())]
    # The header syntax requires angle brackets after a name, and commas between addresses.
    pairs = getaddresses([ADDRESS.sub(r"<\1>,", line)], strict=False)
    recipients = [Recipient(name, address) for name, address in pairs if name or address]
    if [recipient.address for recipient in recipients] != addresses or any(
        contains_mistyped_address(recipient.name) for recipient in recipients if "<" not in line
    ):
        raise UserError(f"“{line[:200]}” is not a list of e-mail addresses. Check it, or write one recipient a line.")
    return recipients


def contains_mistyped_address(name: str) -> bool:
    return any(DOMAIN_LIKE_WORD.fullmatch(word) for word in re.split(r'[\s,;<>()"]', name[:MAX_RECIPIENT_LENGTH]))


def validate_recipient(recipient: Recipient) -> None:
    text = str(recipient)
    if len(text) > MAX_RECIPIENT_LENGTH or not is_displayable(text):
        raise UserError(f"A recipient has at most {MAX_RECIPIENT_LENGTH} visible characters, unlike {text[:40]!r}.")
    if recipient.address:
        try:
            validate_email(recipient.address)
        except ValidationError as error:
            raise build_address_error(recipient.address) from error


def build_address_error(text: str) -> UserError:
    return UserError(f"“{text[:200]}” is not a valid e-mail address.")


def get_recipient_key(text: str) -> str:
    """Return the `Recipient.key` of a stored `Invitation.recipient`."""
    return match[1].lower() if (match := ADDRESS.search(text)) else text
