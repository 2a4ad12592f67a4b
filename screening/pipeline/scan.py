"""One file, read once. What is computed from it is shared among the tasks that look at it."""

import io
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageOps

from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.images import read, read_header
from screening.images.file import ImageFile, load, unpack
from screening.models.encoder import Encoded, Encoder
from screening.models.prepare import Views
from screening.pipeline.eligibility import check_header
from screening.pipeline.gate import Sight, gate_for

Source: TypeAlias = "str | os.PathLike[str] | bytes | Image.Image | np.ndarray | Scan"


class Scan:
    def __init__(self, file: ImageFile, *, overruled: bool = False) -> None:
        """`overruled`: the operator has said that the header's modality, body part or view is wrong."""
        self.file, self.name, self.overruled = file, file.name, overruled
        self.failure: CannotAssess | None = None
        self._decoded: tuple[Views, Header] | None = None
        self._sights: dict[Kind, Sight] = {}
        self._encoded: dict[str, Encoded] = {}

    @classmethod
    def failed(cls, name: str, failure: CannotAssess) -> "Scan":
        """Of a file whose bytes could not be had."""
        scan = cls(ImageFile(name, b""))
        scan.failure = failure
        return scan

    @classmethod
    def of(cls, source: Source, name: str | None = None) -> "Scan":
        if isinstance(source, Scan):
            return source
        name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else "image")
        try:
            if isinstance(source, str | os.PathLike):
                return cls(load(Path(source), name))
            return cls(ImageFile(name, source if isinstance(source, bytes) else _as_tiff(source)))
        except CannotAssess as failure:
            return cls.failed(name, failure)

    def members(self) -> Iterator["Scan"]:
        """What an archive holds, or else this scan itself."""
        try:
            for file in unpack(self.file):
                yield self if file is self.file else Scan(file)
        except CannotAssess as failure:
            yield Scan.failed(self.name, failure)

    @property
    def digest(self) -> str:
        return self.file.digest if self.file.content else ""

    @property
    def views(self) -> Views:
        """Decoded on first use. Raises `CannotAssess`."""
        if not (self._decoded or self.failure):
            try:
                picture = read(self.file)
                self._decoded = Views(picture.image), picture.header
            except CannotAssess as failure:
                self.failure = failure
        if not self._decoded:
            raise self.failure or AssertionError
        return self._decoded[0]

    @cached_property
    def header(self) -> Header:
        """Known without decoding the pixels, and also for many damaged files."""
        return self._decoded[1] if self._decoded else read_header(self.file)

    def encode(self, encoder: Encoder, kind: Kind, shrink: int | None) -> tuple[Sight, Encoded]:
        """What the gate saw and the encoder's output. Every failure is a `CannotAssess`."""
        views = self.views
        if not self.overruled:
            check_header(self.header, kind)
        fingerprint = encoder.fingerprint(shrink)
        try:
            if kind not in self._sights:
                self._sights[kind] = gate_for(kind).check(views)
            if fingerprint not in self._encoded:
                self._encoded[fingerprint] = encoder.encode(views, shrink)
        except CannotAssess:
            raise
        except Exception as error:
            raise CannotAssess(Code.MODEL_FAILED, cause=str(error)) from error
        if not np.isfinite(self._encoded[fingerprint].features).all():
            raise CannotAssess(Code.NOT_A_NUMBER)
        return self._sights[kind], self._encoded[fingerprint]


def _as_tiff(pixels: Image.Image | np.ndarray) -> bytes:
    """Pixels in memory take the same path as a file's."""
    file = io.BytesIO()
    try:
        image = Image.fromarray(pixels.squeeze()) if isinstance(pixels, np.ndarray) else ImageOps.exif_transpose(pixels)
        image.save(file, "TIFF", compression="raw")
    except (TypeError, ValueError, OSError) as error:
        raise CannotAssess(Code.UNUSABLE_PIXELS) from error
    return file.getvalue()
