"""Update every catalogue from the source. Name a language, such as `pt`, to begin its catalogue."""

import sys

from screening.core import language
from screening.locales import catalogues

if __name__ == "__main__":
    messages = catalogues.extracted()
    for code in dict.fromkeys([*language.available()[1:], *sys.argv[1:]]):
        catalogues.update(code, messages)
        print(f"{code}.po: {len(catalogues.faults(catalogues.read(code), messages))} of {len(messages)} to see to.")
