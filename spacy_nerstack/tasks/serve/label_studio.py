"""Fetching a project's annotation from Label Studio."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx2

_TIMEOUT = 600  # Seconds. A large export is slow to start.


@dataclass(frozen=True)
class LabelStudio:
    """The token goes to this address alone: through no proxy, and after no redirect."""

    address: str
    token: str = field(repr=False)

    def __post_init__(self) -> None:
        parts = urlsplit(self.address)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("--label-studio must be an address such as http://localhost:8080.")
        if not (self.token.isascii() and self.token.isprintable()) or " " in self.token:
            raise ValueError("The token has a character that none of Label Studio's has.")

    def export(self, project: int) -> list[dict[str, Any]]:
        """The tasks that have an annotation."""
        settings: dict[str, Any] = {"trust_env": False, "follow_redirects": False}
        try:
            with httpx2.Client(base_url=self.address, timeout=_TIMEOUT, **settings) as client:
                authorization = f"Token {self.token}"
                if self.token.count(".") == 2:  # A personal access token buys a short-lived one.
                    bought = _json(client.post("/api/token/refresh/", json={"refresh": self.token}))
                    authorization = f"Bearer {bought['access']}"
                path, headers = f"/api/projects/{project}/export", {"Authorization": authorization}
                tasks = _json(client.get(path, params={"exportType": "JSON"}, headers=headers))
        except httpx2.HTTPError as error:
            raise ValueError(f"Cannot reach {self.address} ({type(error).__name__}).") from None
        if not isinstance(tasks, list) or not all(isinstance(task, dict) for task in tasks):
            raise ValueError(f"{self.address} did not answer with a list of tasks.")
        return tasks


def _json(response: httpx2.Response) -> Any:
    if response.status_code in (401, 403):
        raise ValueError("Label Studio refuses the token. Make one under Account & Settings.")
    if response.status_code != 200:
        raise ValueError(
            f"Label Studio answered {response.status_code} for {response.url.path}. Check the "
            "address; redirects are not followed."
        )
    return response.json()
