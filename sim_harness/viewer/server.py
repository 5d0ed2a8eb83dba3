"""The server gives the live page on loopback. It only reads, and only the run folders that it was given."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_urlsafe
from urllib.parse import parse_qsl, urlsplit

from node_daemon.protocol.errors import InputError
from sim_harness.viewer.page import render_page, update_for
from sim_harness.viewer.recording import Recording

_LAST_UPDATE_TIMEOUT_S = 2.0


class _Server(ThreadingHTTPServer):
    def __init__(self, recordings: Sequence[Recording], port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.recordings = recordings
        self.root = f"/{token_urlsafe(12)}/"  # it keeps other users of this machine, and other sites, out
        self.read_lock = threading.Lock()
        self.page_is_complete = threading.Event()
        self.page_is_complete.set()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        """Send the page, or the update of the run whose index follows the root."""
        url, recordings = urlsplit(self.path), list(self.server.recordings)
        by_path = {f"{self.server.root}{index}": each for index, each in enumerate(recordings)}
        live = blake2b(repr([each.folder for each in recordings]).encode(), digest_size=8).hexdigest()
        try:
            if url.path == self.server.root:
                self._send(HTTPStatus.OK, "text/html", render_page(recordings, live))
            elif url.path in by_path:
                self._send_update(by_path[url.path], url.query, live)
            else:
                self.send_error(HTTPStatus.NOT_FOUND)
        except (ValueError, OSError) as error:
            self._send(HTTPStatus.BAD_REQUEST, "text/plain", str(error))

    def _send_update(self, recording: Recording, query: str, live: str) -> None:
        row_counts = {name: int(count) for name, count in parse_qsl(query)}
        with self.server.read_lock:
            recording.catch_up()
            update = update_for(recording, row_counts)
            body = json.dumps({**update, "live": live})
        self._send(HTTPStatus.OK, "application/json", body)
        if update["growing"]:
            self.server.page_is_complete.clear()
        else:
            self.server.page_is_complete.set()

    def _send(self, status: HTTPStatus, media_type: str, text: str) -> None:
        body = text.encode(errors="replace")
        with suppress(ConnectionError):  # the tab was closed
            self.send_response(status)
            self.send_header("Content-Type", f"{media_type}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since the terminal belongs to the run."""


@contextmanager
def serve_viewer(recordings: Sequence[Recording], port: int = 0) -> Iterator[str]:
    """Serve the page in a thread, and yield its address. The caller may put other recordings in the list meanwhile."""
    try:
        server = _Server(recordings, port)
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{server.root}"
        finally:
            server.page_is_complete.wait(_LAST_UPDATE_TIMEOUT_S)  # so that a page gets the last events
            server.shutdown()
