"""A laboratory's table: which columns hold the ID, the result and the date, and what each row says."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from screening.core import outcomes
from screening.core.errors import ScreeningError
from screening.core.language import Phrase, _
from screening.tables.dates import Order, read_dates
from screening.tables.reading import Table, read_table

_NUMBER = r"(id|number|no|n°?|code|num|num[eé]ro)"
_PATIENT = r"(person|patient|participant|subject|client|paciente)"
_SPECIMEN = r"(specimen|sample|lab|laboratory|accession|echantillon|muestra|amostra)"
_OF = r"( (du|de|del|do|da|de la|d|of))?"
_RESULT = r"(results?|resultats?|resultados?|outcome|interpretation)"
_DATE = r"(date|day|fecha|data|datetime)"
_TAKEN = r"(collect\w*|taken|prelevement|toma|coleta|colheita)"
_RESISTANCE = r"(.* )?(rif|rifampi\w+|rr|inh|isoniazid|resist\w*|dst)( .*)?"
_OTHER_TEST = r"(.* )?(hiv|vih|covid|malaria|x ?ray|cxr|cad|screening|treatment)( .*)?"
_NO_RESULT = rf"(.* )?({_DATE}|time|by|{_NUMBER}|status|type|previous|comments?|notes?)( .*)?"
_NO_TEST_DATE = (
    r"(.* )?(birth|dob|naissance|nacimiento|nascimento|expir\w+|print\w*|export\w*|treatment|death|due)( .*)?"
)

# For each role, patterns of headings as `outcomes.word` writes them. The first that any column matches decides.
_HEADINGS = {
    "ID": (rf"{_PATIENT} ?{_NUMBER}|{_NUMBER}{_OF} {_PATIENT}|mrn|pid", r"id|identifiant", _PATIENT),
    "result": (rf"(.* )?{_RESULT}( .*)?|confirmed|(gene)?xpert( .*)?|mtbc?|smear|culture", r"diagnosis|grade|label"),
    "date": (
        rf"(.* )?({_DATE} (.* )?{_TAKEN}|{_TAKEN} ({_DATE}|on|at))( .*)?|{_SPECIMEN} {_DATE}|collected",
        rf"(.* )?(test\w*|exam\w*|analys\w+|received) {_DATE}|{_DATE}{_OF} (test\w*|exam\w*|analys\w+|received)",
        rf"(.* )?{_DATE}( .*)?|(start|end) time|(tested|reported|received) (on|at)",
    ),
    "specimen": (rf"{_SPECIMEN} ?{_NUMBER}|{_NUMBER}{_OF} {_SPECIMEN}", _SPECIMEN),
    "test": (r"analyte( name)?|target", r"assay( name)?", r"(test|investigation|examen|prueba|task)( (name|type))?"),
    "name": (r"((patient|client|full) )?name|(nom|nombre|nome)( (du patient|del paciente|do paciente|completo))?",),
}
_NEVER = {
    "result": f"{_NO_RESULT}|{_RESISTANCE}|{_OTHER_TEST}",
    "date": rf"{_NO_TEST_DATE}|(.* )?(by|site|place|cent(er|re)|method|facility|point)( .*)?",
}
_KEY = "|".join(_HEADINGS["ID"])


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the user says of a table. Whatever is left out is found from its headings."""

    id_column: str | None = None
    result_column: str | None = None
    date_column: str | None = None
    dates: Order | None = None


class Entry(NamedTuple):
    place: str
    person: str  # as the table has it
    words: str
    day: str  # ISO; blank if the row has no date, or one that cannot be read
    written_day: str
    specimen: str
    test: str
    name: str


@dataclass(frozen=True)
class ResultTable:
    name: str
    columns: dict[str, str]  # by role, of those that it has
    entries: list[Entry]
    notice: str


def read_results(path: Path, layout: Layout) -> ResultTable:
    table = read_table(path, _KEY, layout.id_column)
    chosen = {"ID": layout.id_column, "result": layout.result_column, "date": layout.date_column}
    columns = {role: found for role in _HEADINGS if (found := _column(table, role, chosen.get(role)))}
    for role in (Phrase("ID"), Phrase("result")):
        if role not in columns:
            problem = _("No heading in {file} says which column holds the {role}. Choose it from: {columns}.")
            raise ScreeningError(problem.format(file=path.name, role=_(role), columns=", ".join(table.header)))
    if re.fullmatch(_RESISTANCE, _heading(columns["result"])):
        problem = _(
            "The column '{column}' is about drug resistance. Choose the one that says whether there is disease."
        )
        raise ScreeningError(problem.format(column=columns["result"]))
    if columns.get("test") == columns["result"]:
        del columns["test"]
    days = read_dates(table, columns["date"], layout.dates) if "date" in columns else {}
    person, result, day, specimen, test, name = map(columns.get, _HEADINGS)
    entries = [
        Entry(
            place=row.place,
            person=row[person],
            words=" ".join(row[result].split()),
            day=days.get(row[day], ""),
            written_day=row[day],
            specimen=row[specimen],
            test=row[test],
            name=row[name],
        )
        for row in table.rows
        if row[person] or row[result]
    ]
    return ResultTable(path.name, columns, entries, table.notice)


def headings(path: Path) -> list[str]:
    return read_table(path, _KEY).header


def _column(table: Table, role: str, chosen: str | None) -> str | None:
    if chosen:
        return table.column("", chosen, role=role)
    offered = [name for name in table.header if not re.fullmatch(_NEVER.get(role, "(?!)"), _heading(name))]
    for pattern in _HEADINGS[role]:
        found = [name for name in offered if re.fullmatch(pattern, _heading(name))]
        filled = [name for name in found if table.values(name)]
        if len(filled) > 1 and role in ("ID", "result", "date"):
            problem = _("{file} has several columns that could be the {role}. Choose one of: {columns}.")
            raise ScreeningError(problem.format(file=table.path.name, role=_(role), columns=", ".join(filled)))
        if filled or (found and role in ("ID", "result")):  # a blank one is never passed over for another
            return (filled or found)[0]
    return None


def _heading(column: str) -> str:
    """`Xpert MTB/RIF` is the name of the test for TB, and no answer about resistance."""
    return re.sub(r" column \d+$", "", outcomes.word(column)).replace("mtb rif", "mtb")
