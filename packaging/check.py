"""Use a built bundle as a clinic would: python packaging/check.py dist/Screening/screening

It needs only the standard library, and runs the program on a store of its own.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

COMPRESSED_FILM = Path(__file__).with_name("example-film.dcm")  # JPEG Lossless, which needs the decoder's process


def check_scoring(program: str) -> None:
    subprocess.run([program, "doctor"], check=True)
    output = subprocess.check_output([program, "score", COMPRESSED_FILM, "--task", "tuberculosis", "--json"])
    result = json.loads(output)[0]
    if result["decision"] not in ("refer", "no_referral"):
        sys.exit(f"The compressed DICOM film was not assessed: {result['reason']}")


def check_app(program: str) -> None:
    with subprocess.Popen([program, "app", "--no-browser"], stdout=subprocess.PIPE, text=True) as app:
        try:
            assert app.stdout
            address = next((found[0] for line in app.stdout if (found := re.search(r"http://\S+", line))), None)
            if not address:
                sys.exit("The app did not start.")
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
            if b"Screening" not in browser.open(address, timeout=60).read():
                sys.exit("The app did not serve its page.")
        finally:
            app.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
        os.environ["SCREENING_HOME"] = store
        check_scoring(sys.argv[1])
        check_app(sys.argv[1])
    print("The bundle scores a compressed DICOM film and serves the app.")
