"""A model hub on loopback, which can ask for a token and drop a connection."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer(send=False)

    def do_GET(self):
        self.answer(send=True)

    def answer(self, send):
        hub = self.server
        repo, rest = self.path[1:].split("/resolve/")
        name = rest.split("/", 1)[1]
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.send_error(401)
        if (content := hub.files.get((repo, name))) is None:
            return self.send_error(404)
        start = int((self.headers["Range"] or "bytes=0-")[6:-1]) if hub.ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        if send:
            hub.requests.append((name, start))
            self.wfile.write(hub.spoil(content)[start:])

    def log_message(self, *_):
        pass


class StandInHub(ThreadingHTTPServer):
    token, ranges = None, True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.spoil = {}, [], lambda content: content

    def publish(self, spec, folder):
        for name, (origin, remote_name) in spec.downloads.items():
            if (folder / name).exists():
                self.files[origin.repo, remote_name] = (folder / name).read_bytes()

    def handle_error(self, *_):
        """A cancelled download closes the connection."""


@contextmanager
def serving():
    with StandInHub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.shutdown()
