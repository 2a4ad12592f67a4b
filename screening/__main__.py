import os
import sys

from screening.cli import main

os.environ.setdefault("SCREENING_COMMAND", f"{sys.executable} -m screening")  # `screening` may not be on the path
main()
