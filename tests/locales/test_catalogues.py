import ast
import subprocess
import sys
from pathlib import Path

import pytest
from babel.messages import Catalog
from helpers import EXAMPLES
from made_up_visits import TB, week

from screening import reports, settings, tasks
from screening.core import language
from screening.core.errors import ScreeningError, shown
from screening.core.language import Phrase, _, ngettext
from screening.core.reasons import SKIPPED, Code, Reason
from screening.core.results import WORDS, Result
from screening.intake.confirmed import importing
from screening.intake.confirmed.table import Layout, read_results
from screening.locales import catalogues
from screening.register import Register, confirmations, recording
from screening.register.vocabulary import Vocabulary
from screening.station import words

OTHERS = language.available()[1:]


@pytest.fixture(scope="module")
def messages():
    return catalogues.extracted()


@pytest.mark.parametrize("code", OTHERS)
def test_every_message_is_translated(code, messages):
    assert catalogues.faults(catalogues.read(code), messages) == [], "Run: python -m screening.locales"


def test_messages_are_found_in_code_templates_and_data(messages):
    assert {"fr", "es"} <= set(OTHERS)
    expected = ["Score folder", "Next person", "Glaucoma", "mild", Code.BLURRED.sentence, words.PACS_DOWN]
    assert [message for message in expected if message not in messages] == []


def test_each_kind_of_fault_is_found():
    english, french = Catalog(), Catalog(locale="fr")
    for message in ("absent", "blank", "doubtful", "{file} is", "%(day)s is", "{count} right"):
        english.add(message)
    french.add("blank", "")
    french.add("doubtful", "douteux", flags=["fuzzy"])
    french.add("{file} is", "{fichier} est")
    french.add("%(day)s is", "%(day)s est à 5 %")
    french.add("{count} right", "juste : {count}")
    french.add("gone", "parti")
    found = [fault.split(":")[0] for fault in catalogues.faults(french, english)]
    assert found == ["unused", "missing", "untranslated", "fuzzy", "other placeholders", "other placeholders"]


def test_no_function_that_translates_hides_the_underscore():
    for path in Path(language.__file__).parents[1].rglob("*.py"):
        for function in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(function, ast.FunctionDef):
                inner = [loop.target for loop in ast.walk(function) if isinstance(loop, ast.comprehension)]
                own = set(ast.walk(function)).difference(*map(ast.walk, inner))
                uses = {type(node.ctx) for node in own if isinstance(node, ast.Name) and node.id == "_"}
                assert uses != {ast.Load, ast.Store}, f"{path.name}: {function.name}"


def test_every_cause_has_a_name_in_the_report():
    parts = reports.templates.get_template("results/programme_parts.html").module
    causes = [code.name.lower() for code in Code if code.effect is not SKIPPED]
    assert [cause for cause in causes if parts.cause_name(cause) == cause] == ["about_file", "take_one"]


@pytest.mark.parametrize("code", OTHERS)
def test_the_results_offered_are_understood_and_the_decisions_differ(code):
    with language.using(code):
        for task in tasks.names():
            vocabulary = Vocabulary(Register(), task)
            assert tuple(vocabulary.meaning(_(word)) for word in confirmations.CHOICES) == confirmations.CHOICES
        assert len({_(text) for text in WORDS.values()}) == len(WORDS)


def test_a_reason_is_translated_throughout_and_its_row_stays_english():
    why = Reason(Code.ABOUT_FILE, {"file": "Refer", "why": Reason(Code.EMPTY)})
    reason = Reason(Code.NO_LEFT_EYE, {"why": why})
    result = Result(file="a", task=TB, decision="cannot_assess", threshold=0.5, profile="p", cause=reason)
    english = result.row(), str(result)
    with language.using("es"):
        assert reason.translated == (
            "No hay ninguna imagen evaluable del ojo izquierdo. "
            "Refer: El archivo está vacío. Cópielo o expórtelo de nuevo."
        )
        assert (result.row(), str(result)) == english


def test_a_phrase_is_english_until_it_is_shown():
    with language.using("es"):
        error = ScreeningError(words.PACS_REJECTS.format(title="{PACS}"))
        stuck = words.STUCK.format(count=2, why=str(error))
        assert stuck.endswith("tried again. {PACS} turned us away. Check its AE title, and that it knows ours.")
        assert shown(error).startswith("{PACS} nos rechazó.")
        assert _(stuck) == f"Hay resultados esperando al PACS (2); se volverá a intentar. {shown(error)}"
        assert (_(""), _(Phrase("Save"))) == ("", "Guardar")


def test_a_laboratory_row_is_shown_translated_and_downloaded_in_english(tmp_path):
    (table := tmp_path / "lab.csv").write_text("ID,Result\nnobody,positive\n")
    with language.using("fr"):
        summary = importing.preview(Register(), TB, read_results(table, Layout()), importing.Options())
        page = reports.render("results/import.html", summary=summary, text="", meanings={"positive": ""}, shown=9)
        importing.write_listed(summary, out := tmp_path / "listed.csv")
    assert "ligne 2" in page and "Personne dans le registre" in page
    assert "line 2,nobody,,positive,positive,Nobody in the register has this ID." in out.read_text()


def test_plurals_and_numbers_follow_the_language():
    with language.using("fr"):
        assert [ngettext("{count} day", "{count} days", count)[8:] for count in (0, 1, 2)] == ["jour", "jour", "jours"]
        assert language.digits("1,234.5").split() == ["1", "234,5"]
    with language.using("es"):
        assert ngettext("{count} day", "{count} days", 0) == "{count} días"


@pytest.mark.parametrize(
    ("setting", "accepted", "chosen"),
    [("", "fr-CA,fr;q=0.9,en;q=0.8", "fr"), ("", "am, es-419;q=0.9", "es"), ("es", "fr", "es"), ("xx", "*", "en")],
)
def test_the_setting_comes_before_the_browser(setting, accepted, chosen):
    assert language.choose(setting, accepted) == chosen


def test_a_users_text_stays_text_in_a_template():
    page = reports.render("connections.html", problems=["<b>50% of %(x)s"], saved=False, working=[], held=[])
    assert "&lt;b&gt;50% of %(x)s" in page


def test_the_report_follows_the_setting_and_commands_stay_english(tmp_path):
    settings.change(language="es")
    recording.record(Register(), week(8, 20), "batch")

    def run(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "screening", *map(str, arguments), "--task", TB]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    assert "20 screened" in run("report", "--out", tmp_path / "report.html").stdout
    assert '<html lang="es">' in (page := (tmp_path / "report.html").read_text("utf-8")) and "Derivados" in page
    assert "not_assessed" in (tmp_path / "report.csv").read_text("utf-8")
    scored = run("score", EXAMPLES / "example-film.jpg")
    assert "threshold" in scored.stdout and "babel" not in scored.stderr
