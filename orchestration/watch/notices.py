"""What a study has had to say. A notice stays in the history, and is posted until it is taken."""

import json
import urllib.request
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any, Literal
from urllib.error import HTTPError

from filelock import FileLock

from practica.orchestration.registry.history import stamp
from practica.study.study import Study
from practica.workspace import Workspace, write_atomically

Event = Literal["alerts", "failed", "recovered", "silent", "resumed"]
IN_RECORD = "notice.json"
"""A run's alerts lie in its record, so that one rename publishes both."""
TIMEOUT_SECONDS = 10
# These refuse one message, which must not hold up those behind it.
REFUSALS = (400, 413, 422)


@dataclass(frozen=True)
class Notice:
    id: str
    """The time in UTC, which orders the notices."""
    event: Event
    lines: list[str]
    for_webhook: bool
    """A webhook that is added later is not sent the past."""
    alerts: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, study: Study, event: Event, lines: list[str], alerts: Sequence[Any] = ()) -> Notice:
        return cls(stamp(datetime.now(UTC)), event, lines, bool(study.webhook), list(alerts))

    def write(self, file: Path) -> None:
        write_atomically(file, json.dumps(asdict(self)).encode())


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow one without the message, and report success."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Notices:
    def __init__(self, study: Study, workspace: Workspace) -> None:
        self.study, self.workspace = study, workspace
        self.folder = workspace.history / "notices"
        self.lock = FileLock(workspace.root / ".notices.lock", is_singleton=True)
        """A run and the daemon may both be about to say or post the same thing."""

    def all(self) -> list[Notice]:
        """Oldest first."""
        files = [*self.folder.glob("*.json"), *self.workspace.history.glob(f"*/{IN_RECORD}")]
        found = (Notice(**json.loads(file.read_bytes())) for file in files)
        return sorted(found, key=lambda notice: notice.id)

    def last(self, events: Collection[Event]) -> Notice | None:
        return next((notice for notice in reversed(self.all()) if notice.event in events), None)

    def add(self, event: Event, *lines: str) -> None:
        notice = Notice.of(self.study, event, list(lines))
        notice.write(self.folder / f"{notice.id}.json")

    def waiting(self) -> list[Notice]:
        due = (notice for notice in self.all() if notice.for_webhook and self.study.webhook)
        return [notice for notice in due if not (self.folder / f"{notice.id}.taken").exists()]

    def deliver(self) -> str | None:
        """Post those that wait, in order. Returns what is wrong, if any is left."""
        problem = None
        with self.lock:
            for notice in self.waiting():
                try:
                    self._post(notice)
                except HTTPError as error:
                    problem = f"answered {error.code}"
                    if error.code not in REFUSALS:
                        break
                except OSError, HTTPException, ValueError:
                    # The error's own text may hold the address, which is often a secret.
                    problem = "could not be reached"
                    break
                else:
                    write_atomically(self.folder / f"{notice.id}.taken", b"")
            if problem is None:
                return None
            left = len(self.waiting())
        kept = "1 notice is" if left == 1 else f"{left} notices are"
        return f"The webhook {problem}, so {kept} kept to be sent again."

    def _post(self, notice: Notice) -> None:
        name, text = self.study.name, "\n".join([f"practica: {self.study.name}", *notice.lines])
        # Chat services read these signs as links and mentions.
        text = text.replace("<", "&lt;").replace(">", "&gt;")
        body = {"study": name, "id": notice.id, "event": notice.event, "text": text}
        request = urllib.request.Request(
            str(self.study.webhook),
            json.dumps(body | {"alerts": notice.alerts}).encode(),
            {"Content-Type": "application/json"},
        )
        urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
