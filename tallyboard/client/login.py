"""The saved site URL and API token."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from scoring.errors import UserError


@dataclass(frozen=True)
class Login:
    url: str
    token: str = ""


def get_login_path() -> Path:
    return Path(click.get_app_dir("tallyboard")) / "login.json"


def load_login() -> Login:
    try:
        saved = Login(**json.loads(get_login_path().read_text())) if get_login_path().exists() else Login("")
    except (ValueError, TypeError) as error:
        raise UserError(f"{get_login_path()} is damaged. Run `tallyboard login URL` again.") from error
    url = os.environ.get("TALLYBOARD_URL", "").rstrip("/") or saved.url
    if not url:
        raise UserError("Name a site first: run `tallyboard login URL`, or set TALLYBOARD_URL.")
    # A saved token is sent only to the site that it was saved for.
    return Login(url, os.environ.get("TALLYBOARD_TOKEN") or (saved.token if url == saved.url else ""))


def save_login(login: Login) -> None:
    get_login_path().parent.mkdir(parents=True, exist_ok=True)
    get_login_path().touch(mode=0o600)
    get_login_path().write_text(json.dumps(asdict(login)))
