"""An S3 server on loopback, with credentials that are limited to one prefix."""

import threading
from contextlib import contextmanager

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

_DENIED = Response("<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", 403)


class S3:
    """Allows what a policy for `bucket/priora/*` does: its objects, and listings of that prefix."""

    def __init__(self):
        self.denied_methods, self.answering = set(), threading.Event()
        self.answering.set()
        self._app = create_backend_app("s3")
        self._admin = self._app.test_client()
        self._admin.put("/bucket")

    def listing(self):
        return self._admin.get("/bucket").text

    def __call__(self, environ, start_response):
        self.answering.wait()
        request = Request(environ, shallow=True)
        is_listing = request.method == "GET" and request.args.get("prefix", "").startswith("priora/")
        is_allowed = request.path.startswith("/bucket/priora/") or is_listing
        app = self._app if is_allowed and request.method not in self.denied_methods else _DENIED
        return app(environ, start_response)


@contextmanager
def local_s3():
    s3 = S3()
    server = make_server("127.0.0.1", 0, s3, threaded=True)
    s3.url = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield s3
    finally:
        s3.answering.set()
        server.shutdown()
