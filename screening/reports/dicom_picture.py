"""The picture that a PACS shows: the verdict, above each image with its heat map."""

import io
import textwrap
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from screening.register.outbox import Source
from screening.reports.statement import HEAT, SCORE, Statement, title_of

_TILE, _MARGIN, _MOST_PICTURES = 640, 16, 8
_COLOURS = {"refer": "#b3261e", "cannot_assess": "#8a5a00", "no_referral": "#1b6b3a", None: "#444444"}


def draw(statement: Statement, sources: Sequence[Source], version: int) -> Image.Image:
    pictured = [source for source in sources if source.picture][-_MOST_PICTURES:]
    columns = 2 if len(pictured) > 1 else 1
    width = columns * _TILE
    lines = [f"ID {sources[0].attributes['PatientID']}"]
    for verdict in statement.verdicts:
        score = "" if verdict.score is None else SCORE.format(score=verdict.score, threshold=verdict.threshold)
        lines += [f"{title_of(verdict.task)}: {verdict.words}. {score} {verdict.remark}", verdict.profile]
    blocks = [
        _text([statement.headline.upper()], width, 44, _COLOURS[statement.overall]),
        _text([*lines, *statement.remarks(version)], width, 18, "black"),
    ]
    top = sum(block.height for block in blocks)
    if not statement.overall:
        pictured = []
    page = Image.new("RGB", (width, top + _TILE * -(-len(pictured) // columns)))
    page.paste(blocks[0])
    page.paste(blocks[1], (0, blocks[0].height))
    for number, source in enumerate(pictured):
        page.paste(_tile(source), (_TILE * (number % columns), top + _TILE * (number // columns)))
    return page


def _text(paragraphs: Sequence[str], width: int, size: int, background: str) -> Image.Image:
    lines = [line for text in paragraphs for line in textwrap.wrap(text, int((width - 2 * _MARGIN) / (0.55 * size)))]
    pitch, font = round(1.35 * size), ImageFont.load_default(size)
    block = Image.new("RGB", (width, len(lines) * pitch + _MARGIN), background)
    for number, line in enumerate(lines):
        ImageDraw.Draw(block).text((_MARGIN, _MARGIN / 2 + number * pitch), line, "white", font)
    return block


def _tile(source: Source) -> Image.Image:
    tile = ImageOps.pad(Image.open(io.BytesIO(source.picture or b"")), (_TILE, _TILE))
    if source.heat_of:
        caption, font = HEAT.format(task=title_of(source.heat_of)), ImageFont.load_default(16)
        ImageDraw.Draw(tile).text((_MARGIN, _TILE - 2 * _MARGIN), caption, "white", font, stroke_width=2, stroke_fill=0)
    return tile
