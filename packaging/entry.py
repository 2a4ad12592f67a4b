"""The bundle's entry point: the command line, or the helper process for DICOM codecs."""

import sys

from screening.cli import main
from screening.images import isolated

if sys.argv[1:] == [isolated.BUNDLE_FLAG]:
    isolated.serve()
else:
    main()
