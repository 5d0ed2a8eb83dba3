"""Serves the live page on loopback. It only reads, and only the run folders that it was given."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_urlsafe
from urllib.parse import parse_qsl, urlsplit

from node_daemon.protocol.errors import InputError
from sim_harness.viewer.page import render_page, update
from sim_harness.viewer.recording import Recording


@contextmanager
def serve_viewer(recordings: Sequence[Recording], port: int = 0) -> Iterator[str]:
    """Gives the page's address. Its random path keeps other users of this machine, and other sites, out."""
    root, reading = f"/{token_urlsafe(12)}/", threading.Lock()
    page = render_page(recordings, live=True).encode()
    updates = {f"{root}{index}": recording for index, recording in enumerate(recordings)}

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            if url.path == root:
                self._send(HTTPStatus.OK, "text/html", page)
            elif url.path in updates:
                try:
                    have = {name: int(count) for name, count in parse_qsl(url.query)}
                    with reading:
                        updates[url.path].catch_up()
                        body = json.dumps(update(updates[url.path], have))
                    self._send(HTTPStatus.OK, "application/json", body.encode())
                except (ValueError, OSError) as error:
                    self._send(HTTPStatus.BAD_REQUEST, "text/plain", str(error).encode(errors="replace"))
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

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
            server.shutdown()
