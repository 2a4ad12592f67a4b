"""A station to test, and real DICOM peers for it. Everything listens on loopback alone."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
from helpers import FILM, dicom
from pydicom import uid
from pynetdicom import AE, evt

from screening.register import Register, visits

LOOPBACK = "127.0.0.1"
TB_PROFILE = "tuberculosis-chest-cnn"

# Orthanc has no setting for the address that it listens on, so its `bind` is wrapped.
_BIND_TO_LOOPBACK = """
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int socket, const struct sockaddr *address, socklen_t length) {
    if (address->sa_family == AF_INET6) return -1;
    if (address->sa_family != AF_INET) return syscall(SYS_bind, socket, address, length);
    struct sockaddr_in own = *(const struct sockaddr_in *) address;
    own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return syscall(SYS_bind, socket, &own, sizeof own);
}
"""


def tool(name, package):
    """The system's own: pynetdicom puts programs of the same names beside Python."""
    path = shutil.which(name, path=os.pathsep.join(("/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")))
    return path or pytest.skip(f"{name} is not installed (Debian: {package})")


def dcmtk(name, port, *arguments, called="SCREENING"):
    command = [tool(name, "dcmtk"), "-v", "-aec", called, LOOPBACK, str(port), *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.03)
    return found


def free_port():
    with socket.socket() as spare:
        spare.bind((LOOPBACK, 0))
        return spare.getsockname()[1]


def unlike(pixels, number):
    """The same picture to a model, and another to a hash."""
    changed = pixels.copy()
    changed[:4, :4] = np.uint8(number)
    return changed


def image(path, patient="P1", pixels=FILM, **tags):
    """As a unit would write it. A person's images share a study."""
    usual = {
        "PatientID": patient,
        "PatientName": f"Person^{patient}",
        "StudyDate": "20260301",
        "StudyTime": "101500",
        "StudyID": "1",
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=[patient]),
        "SeriesInstanceUID": uid.generate_uid(),
        "SeriesNumber": 1,
    }
    return dicom(path, pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2", **usual | tags)


def recorded():
    """Each visit that has a file, in the order of its person and day."""
    register = Register()
    found = [visits.load(register, row[0]) for row in register.query("SELECT id FROM visits WHERE overall NOT NULL")]
    register.close()
    return sorted(found, key=lambda visit: (visit.person, visit.day, visit.kind))


class Receiving:
    """`screening receive`, in a process of its own."""

    def __init__(self, *arguments):
        command = [sys.executable, "-m", "screening", "receive", "--task", "tuberculosis", "--profile", TB_PROFILE]
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self._lines = queue.SimpleQueue()
        threading.Thread(target=lambda: [self._lines.put(line) for line in self.process.stdout], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def line(self):
        return self._lines.get(timeout=60).strip()


@contextmanager
def stand_in_pacs(port, answer=lambda dataset: 0, classes=(uid.SecondaryCaptureImageStorage, uid.EnhancedSRStorage)):
    """Yields the list of what it has stored."""
    stored, entity = [], AE("PACS")

    def store(event):
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        if not (status := answer(dataset)):
            stored.append(dataset)
        return status

    for storage in classes:
        entity.add_supported_context(storage)
    entity.start_server((LOOPBACK, port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    try:
        yield stored
    finally:
        entity.shutdown()


class Orthanc:
    def __init__(self, folder):
        self._program, compiler = tool("Orthanc", "orthanc"), tool("cc", "gcc")
        self._folder, self.port, self._web = folder, free_port(), free_port()
        folder.mkdir()
        build = [compiler, "-shared", "-fPIC", "-x", "c", "-o", folder / "loopback.so", "-"]
        subprocess.run(build, input=_BIND_TO_LOOPBACK, text=True, check=True)
        settings = {"DicomAet": "ORTHANC", "DicomPort": self.port, "HttpPort": self._web, "HttpThreadsCount": 2}
        (folder / "orthanc.json").write_text(json.dumps(settings | {"StorageDirectory": str(folder / "storage")}))

    @contextmanager
    def running(self):
        environment = os.environ | {"LD_PRELOAD": str(self._folder / "loopback.so")}
        process = psutil.Popen(
            [self._program, self._folder / "orthanc.json"], env=environment, stderr=subprocess.DEVNULL
        )
        try:
            until(self._answers)
            listening = [found.laddr for found in process.net_connections() if found.status == psutil.CONN_LISTEN]
            assert sorted(listening) == sorted([(LOOPBACK, self.port), (LOOPBACK, self._web)])
            yield self
        finally:
            process.kill()
            process.wait()

    def _answers(self):
        with suppress(OSError):
            return self.ask("/system")

    def ask(self, path, body=None, method=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(f"http://{LOOPBACK}:{self._web}{path}", data, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            content = answer.read()
            return json.loads(content) if "json" in answer.headers.get("Content-Type", "") else content
