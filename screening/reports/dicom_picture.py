"""The picture that a PACS shows: the verdict, above each image with its heat map."""

import io
import textwrap
from collections.abc import Mapping, Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from screening.register.outbox import Source
from screening.reports import score
from screening.reports.statement import HEAT, SCORE, SIDES, Statement

_TILE, _MARGIN, _MOST_PICTURES = 640, 16, 8
_COLOURS = {"refer": "#b3261e", "cannot_assess": "#8a5a00", "no_referral": "#1b6b3a", None: "#444444"}


def draw(statement: Statement, sources: Sequence[Source], version: int) -> Image.Image:
    pictured = [source for source in sources if source.picture and statement.overall][-_MOST_PICTURES:]
    columns = 2 if len(pictured) > 1 else 1
    width = columns * _TILE
    lines = [f"ID {sources[0].attributes['PatientID']}"]
    for verdict in statement.verdicts:
        number = ""
        if verdict.score is not None:
            number = SCORE.format(score=score(verdict.score), threshold=score(verdict.threshold))
        lines += [f"{verdict.title}: {verdict.words}. {number} {verdict.remark}", verdict.profile]
    blocks = [
        _text([statement.headline.upper()], width, 44, _COLOURS[statement.overall]),
        _text([*lines, *statement.remarks(version)], width, 18, "black"),
    ]
    top = sum(block.height for block in blocks)
    page = Image.new("RGB", (width, top + _TILE * -(-len(pictured) // columns)))
    page.paste(blocks[0])
    page.paste(blocks[1], (0, blocks[0].height))
    titles = {verdict.task: verdict.title for verdict in statement.verdicts}
    for place, source in enumerate(pictured):
        page.paste(_tile(source, titles), (_TILE * (place % columns), top + _TILE * (place // columns)))
    return page


def _text(paragraphs: Sequence[str], width: int, size: int, background: str) -> Image.Image:
    lines = [line for text in paragraphs for line in textwrap.wrap(text, int((width - 2 * _MARGIN) / (0.55 * size)))]
    pitch, font = round(1.35 * size), ImageFont.load_default(size)
    block = Image.new("RGB", (width, len(lines) * pitch + _MARGIN), background)
    for number, line in enumerate(lines):
        ImageDraw.Draw(block).text((_MARGIN, _MARGIN / 2 + number * pitch), line, "white", font)
    return block


def _tile(source: Source, titles: Mapping[str, str]) -> Image.Image:
    tile = ImageOps.pad(Image.open(io.BytesIO(source.picture or b"")), (_TILE, _TILE))
    heat = source.heat_of and HEAT.format(task=titles.get(source.heat_of, source.heat_of))
    caption, font = f"{SIDES[source.side]} {heat}".strip(), ImageFont.load_default(16)
    ImageDraw.Draw(tile).text((_MARGIN, _TILE - 2 * _MARGIN), caption, "white", font, stroke_width=2, stroke_fill=0)
    return tile
