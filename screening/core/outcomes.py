"""The words in which laboratories and clinics write a test's result, in English, French, Spanish and Portuguese."""

import re
import unicodedata
from typing import Literal

Outcome = Literal["positive", "negative", "invalid", "pending"]

_TB = (
    r"xpert|genexpert|ultra|truenat|smear|afb|baar|mtbc?|m tb|tb|ptb|tuberculos(?:is|e)"
    r"|(?:mycobacterium|m) tuberculosis|sputum|baciloscopia"
)
_OF_A_TEST = r"(?:assay|test|plus|microscopy|pcr|g4)"
_TEST = rf"(?:(?:{_TB}|culture|complex) )*"
_FEW_OR_MANY = r"(?:trace|scanty|[1-4] ?\+|\+{1,4})"  # enough alone, unlike `low` or `high`
_AMOUNT = rf"(?:{_FEW_OR_MANY}|very low|low|medium|high|tres faible|faible|moyen|eleve|muy bajo|bajo|medio|alto)"
_DETECTED = r"(?:detected|detectee?|detectad[oa]|positive?|positif|positiv[oa]|pos|\+ ?ve)"
# Resistance is a second answer, given only for a positive sample. Its "not detected" says nothing about the first.
_RESISTANCE = r"(?: (?:rif|rifampicine?|rifampin|rr)\b.*)?"
_PATTERNS: dict[Outcome, str] = {
    "positive": rf"{_TEST}(?:(?:trace )?{_DETECTED}(?: {_AMOUNT})?|{_FEW_OR_MANY}(?: {_DETECTED})?){_RESISTANCE}"
    r"|scanty \d+(?: afb)?|traces|trazas?|tracos|yes|y|oui|si|sim|true|1|confirmed|present",
    "negative": rf"{_TEST}(?:not detected|non detectee?|no detectad[oa]|nao detectad[oa]|undetected|negative?|negatif"
    r"|negativ[oa]|neg|-ve|no growth)|no (?:afb|mtb|tb)(?: seen| detected)?|no|n|non|nao|false|0|absent",
    "invalid": rf"{_TEST}(?:invalid[eoa]?|error(?: \d+)?|erreur|erro|no result|pas de resultat|sin resultado"
    r"|indeterminate|indetermine|indeterminado|inconclusive|contaminated|contamine|contaminad[oa]|rejected|leaked"
    r"|insufficient(?: sample)?|ungradable)",
    "pending": rf"{_TEST}(?:pending|awaited|awaiting(?: results?)?|in progress|not done|not tested|en attente|en cours"
    r"|non fait|pendiente|pendente)|n a|na|-|",
}


def word(text: str) -> str:
    """Without case, accents or punctuation, apart from the signs of `1+` and `-ve`. `1.0` is `1`."""
    letters = unicodedata.normalize("NFKD", text.casefold()).replace("\N{MINUS SIGN}", "-")
    letters = "".join(letter for letter in letters if not unicodedata.combining(letter)).strip()
    if re.fullmatch(r"-|-\d+", letters):
        return letters
    letters = re.sub(r"^(\d+)[.,]0+$", r"\1", letters)
    letters = re.sub(r"\+ ?/? ?-(?!ve)|\N{PLUS-MINUS SIGN}", "+?", letters)  # doubtful, and no plain plus
    letters = re.sub(r"\(-\)|(?<= )-$", " -ve", letters)
    return " ".join(re.findall(r"-ve\b|(?:[^\W_]|[+?<>])+", letters)) or letters


def outcome_of(text: str) -> Outcome | None:
    """None for anything that is not known whole, which the user must then explain: a part is never guessed from."""
    whole = word(text)
    if len(whole) > 200:
        return None
    return next((outcome for outcome, pattern in _PATTERNS.items() if re.fullmatch(pattern, whole)), None)


def only_for_tuberculosis(text: str) -> bool:
    """Whether the words name a TB test or an amount of bacilli, so that they say nothing of another disease."""
    return bool(re.search(rf"(?<![^ ])(?:{_TB}|(?!\+(?: |$)){_AMOUNT}|traces|trazas?|tracos)(?![^ ])", word(text)))


def is_tuberculosis_test(name: str) -> bool:
    """`Xpert MTB/RIF Ultra` is one. `RIF resistance` and `Xpert HIV-1` are not."""
    return bool(
        re.fullmatch(rf"(?:(?:{_TB}|culture) ){_TEST}(?:{_OF_A_TEST} )*", word(name).replace("mtb rif", "mtb") + " ")
    )
