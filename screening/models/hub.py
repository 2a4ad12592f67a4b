"""Download a model's files. The hub's own client starts again after an interruption, which 4 GB cannot afford."""

import hashlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from screening.core.errors import ScreeningError
from screening.models.catalogue import Hub, Spec

Progress = Callable[[str, int, int], None]  # the step, how much is done, and of how much (0: unknown); raise to cancel
_CHUNK = 1 << 18


class Unavailable(ScreeningError):
    """The hub cannot be reached, or refuses."""


def quietly(step: str, done: int, total: int) -> None:
    """The progress of a job that nobody watches."""


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_token() -> bool:
    from huggingface_hub import get_token

    return bool(get_token())


def check_room(folder: Path, megabytes: float, what: str) -> None:
    free = shutil.disk_usage(folder).free / 1e6
    if free < megabytes:
        raise ScreeningError(
            f"{what} needs {megabytes / 1000:.1f} GB of disk, and {free / 1000:.1f} GB is free. "
            "Make room, then try again."
        )


def download(spec: Spec, hub: Hub, name: str, path: Path, *, token: str | None, progress: Progress) -> None:
    """Fetch one file, going on from where an earlier try stopped. `path` appears only when it is whole."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(hub.repo, name, revision=hub.revision)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        remote = get_hf_file_metadata(url, token=token, timeout=30)
    except Exception as error:
        raise _unavailable(spec, hub, error) from error
    # Named after the content, so that two versions of a file are never spliced.
    part = path.with_name(f"{path.name}.{hashlib.sha256(str(remote.etag).encode()).hexdigest()[:12]}.part")
    part.touch()
    size = remote.size or 0
    if not size or part.stat().st_size < size:
        check_room(part.parent, (size - part.stat().st_size) / 1e6, spec.title)
        try:
            _append(url, part, token, lambda done: progress(f"Downloading {spec.title}", done, size))
        except (ScreeningError, OSError):
            raise
        except Exception as error:
            raise _unavailable(spec, hub, error) from error
    expected = remote.etag if re.fullmatch("[0-9a-f]{64}", remote.etag or "") else None  # large files have one
    if (size and part.stat().st_size != size) or (expected and checksum(part) != expected):
        part.unlink()
        raise ScreeningError(f"The download of {spec.title} arrived damaged. Try again.")
    part.replace(path)


def _append(url: str, part: Path, token: str | None, report: Callable[[int], None]) -> None:
    from huggingface_hub import get_session
    from huggingface_hub.utils import build_hf_headers

    headers = build_hf_headers(token=token) | {"Accept-Encoding": "identity"}
    if have := part.stat().st_size:
        headers["Range"] = f"bytes={have}-"
    with get_session().stream("GET", url, headers=headers, timeout=60, follow_redirects=True) as response:
        response.raise_for_status()
        with part.open("ab" if response.status_code == 206 else "wb") as file:  # a proxy may ignore the range
            for chunk in response.iter_bytes(_CHUNK):
                file.write(chunk)
                report(file.tell())


def _unavailable(spec: Spec, hub: Hub, error: Exception) -> Unavailable:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if hub.gated and status in (401, 403):
        failure = Unavailable(
            f"{spec.title} needs an access token from an account that has accepted its terms at {hub.page}."
        )
        failure.add_note("Put the token in the environment variable HF_TOKEN.")
        return failure
    if status:
        return Unavailable(
            f"{spec.title} could not be downloaded: {hub.page} answered with error {status}. "
            "Try again later, or take the model from a folder."
        )
    return Unavailable(
        f"{spec.title} could not be downloaded from {hub.page}. Check the connection and try again: "
        "it goes on from where it stopped."
    )
