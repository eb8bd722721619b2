"""The API client for participants. It loads no Django."""

from typing import Any

type Json = dict[str, Any]
