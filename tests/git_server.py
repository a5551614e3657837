"""Git's own HTTP backend on loopback, with a password and faults on request."""

import base64
import contextlib
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSWORD = "s3cr3t-t0ken"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.on_request()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if server.outages:
            server.outages -= 1
            return self._answer(503, b"Content-Type: text/plain\r\n\r\nnot now, " + given)
        if given.decode() != f"ada:{server.password}":
            headers = b'WWW-Authenticate: Basic realm="git"\r\nContent-Type: text/plain\r\n\r\n'
            return self._answer(401, headers + b"refused " + given)
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        return self._answer(
            200, subprocess.check_output(["git", "http-backend"], input=body, env=env)
        )

    do_POST = do_GET

    def _answer(self, status, headers_and_body):
        self.wfile.write(b"HTTP/1.0 %d X\r\n%b" % (status, headers_and_body))


@contextlib.contextmanager
def serving(folder):
    """Serves the repositories in `folder`. The next `outages` requests get HTTP 503."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.password, server.outages = folder, PASSWORD, 0
        server.on_request = lambda: None
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
