"""Finding the messages in the source, and keeping the catalogues in step with them."""

import re
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog, Message, pofile
from babel.messages.extract import extract_from_dir

from screening import tasks
from screening.core.language import CATALOGUES
from screening.core.reasons import Code
from screening.core.results import WORDS
from screening.intake.confirmed.matching import Problem
from screening.register import confirmations, findings

_METHODS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract"), ("**.txt", "jinja2.ext:babel_extract")]
_KEYWORDS = {"_": None, "Phrase": None, "ngettext": (1, 2)}
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%\(\w+\)s")


def extracted() -> Catalog:
    found = Catalog()
    options = {pattern: {"silent": "false"} for pattern, _method in _METHODS}  # a broken template is an error
    for file, _line, message, *_rest in extract_from_dir(CATALOGUES.parent, _METHODS, options, _KEYWORDS):
        found.add(message, locations=[(file, 0)])
    for file, message in _in_data():
        found.add(message, locations=[(file, 0)])
    return found


def _in_data() -> Iterator[tuple[str, str]]:
    """Messages that reach `_` in a variable."""
    yield from (("core/reasons.py", code.sentence) for code in Code)
    yield from (("core/results.py", words) for words in WORDS.values())
    yield from (("intake/confirmed/matching.py", problem.value) for problem in Problem)
    yield from (("register/confirmations.py", word) for word in confirmations.CHOICES)
    yield "tasks/__init__.py", tasks.Task.model_fields["next_step"].default
    for path in sorted(Path(tasks.__file__).parent.glob("*.toml")):
        task = tasks.from_file(path)
        yield from ((f"tasks/{path.name}", text) for text in (task.title, task.next_step, *findings.choices(task)))


def read(code: str) -> Catalog:
    if not (path := CATALOGUES / f"{code}.po").exists():
        return Catalog(locale=code, header_comment="", project="screening", fuzzy=False)
    with path.open("rb") as file:
        return pofile.read_po(file)


def update(code: str, messages: Catalog) -> None:
    """A message that has changed a little keeps its translation as `fuzzy`, which is not shown."""
    catalogue = read(code)
    catalogue.update(messages, update_creation_date=False)
    with (CATALOGUES / f"{code}.po").open("wb") as file:
        pofile.write_po(file, catalogue, width=120, ignore_obsolete=True, include_lineno=False)


def faults(catalogue: Catalog, messages: Catalog) -> list[str]:
    found = [f"unused: {entry.id}" for entry in catalogue if entry.id and entry.id not in messages]
    for message in messages:
        if message.id and (fault := _fault(catalogue.get(message.id))):
            found.append(f"{fault}: {message.id}")
    return found


def _fault(entry: Message | None) -> str:
    if entry is None:
        return "missing"
    english = entry.id if isinstance(entry.id, str) else entry.id[-1]
    forms = entry.string if isinstance(entry.string, tuple | list) else [entry.string or ""]
    if not all(forms):
        return "untranslated"
    if entry.fuzzy:
        return "fuzzy"
    return "other placeholders" if any(_signs(form) != _signs(english) for form in forms) else ""


def _signs(text: str) -> list[str]:
    """Its placeholders, and any stray sign that would be taken for the start of one."""
    text = re.sub(r":%[^{}]*\}", "}", text)  # each language writes a date in its own way
    return sorted(_PLACEHOLDER.findall(text) + re.findall(r"[{}%]", _PLACEHOLDER.sub("", text)))
