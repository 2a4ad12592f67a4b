"""The bundle's entry point: the command line, the helper process for DICOM codecs, or pip."""

import os
import runpy
import sys

from screening.cli import main
from screening.images import isolated
from screening.models import libraries

if sys.argv[1:] == [isolated.BUNDLE_FLAG]:
    isolated.serve()
elif sys.argv[1:2] == [libraries.BUNDLE_FLAG]:
    del sys.argv[1]
    runpy.run_module("pip", run_name="__main__")
else:
    os.environ["SCREENING_COMMAND"] = sys.executable
    main()
