"""How a profile knows its own site, and its head's training people, while it holds no identifier."""

import hashlib
import hmac
import json
import secrets
from collections.abc import Iterable

from screening import home


def _secret(create: bool) -> bytes:
    """Random, and leaves the store only in a backup."""
    path = home.folder("settings") / "site-key.json"
    if create and not path.exists():
        home.write(path, json.dumps(secrets.token_hex(32)))
    return path.read_bytes() if path.exists() else b""


def store_token(*, create: bool = False) -> str:
    """Stands for this store in the profiles calibrated here. Empty until the first of them."""
    secret = _secret(create)
    return hashlib.sha256(secret).hexdigest()[:16] if secret else ""


def image_codes(digests: Iterable[str]) -> list[int]:
    """32 bits each, which mean nothing to anyone who does not already hold the image."""
    return [_code(b"image", digest) for digest in digests]


def person_codes(people: Iterable[str]) -> list[int]:
    """IDs can be guessed, so their codes are keyed with the secret and mean nothing outside this store."""
    secret = _secret(create=True)
    return [_code(secret, person) for person in people]


def _code(key: bytes, text: str) -> int:
    return int.from_bytes(hmac.digest(key, text.encode(errors="replace"), "sha256")[:4])
