"""Serves the live page on loopback. It only reads, and only the run folders that it was given."""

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
from sim_harness.viewer.page import render_page, update
from sim_harness.viewer.recording import Recording

_FAREWELL_S = 2.0


@contextmanager
def serve_viewer(recordings: Sequence[Recording], port: int = 0) -> Iterator[str]:
    """Gives the page's address. Its random path keeps other users of this machine, and other sites, out.

    The caller may put other recordings in the list. A page that is following gets the last events before the end.
    """
    root, reading, has_all = f"/{token_urlsafe(12)}/", threading.Lock(), threading.Event()
    has_all.set()

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            url, shown = urlsplit(self.path), list(recordings)
            updates = {f"{root}{index}": recording for index, recording in enumerate(shown)}
            name = blake2b(repr([each.folder for each in shown]).encode(), digest_size=8).hexdigest()
            try:
                if url.path == root:
                    self._send(HTTPStatus.OK, "text/html", render_page(shown, live=name).encode())
                elif url.path in updates:
                    self._update(
                        updates[url.path], {key: int(count) for key, count in parse_qsl(url.query)}, name
                    )
                else:
                    self.send_error(HTTPStatus.NOT_FOUND)
            except (ValueError, OSError) as error:
                self._send(HTTPStatus.BAD_REQUEST, "text/plain", str(error).encode(errors="replace"))

        def _update(self, recording: Recording, have: dict[str, int], name: str) -> None:
            with reading:
                recording.catch_up()
                body, is_growing = json.dumps({**update(recording, have), "live": name}), recording.is_growing
            self._send(HTTPStatus.OK, "application/json", body.encode())
            has_all.clear() if is_growing else has_all.set()

        def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
            with suppress(ConnectionError):  # the tab was closed
                self.send_response(status)
                self.send_header("Content-Type", f"{kind}; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """The terminal belongs to the run."""

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{root}"
        finally:
            has_all.wait(_FAREWELL_S)
            server.shutdown()
