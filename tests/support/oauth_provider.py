"""A mock OpenID Connect, GitHub and ORCID provider on loopback, which authenticates one user."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

EMAIL = "ada@example.org"
ORCID = "0000-0000-0000-0001"


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        url, base_url = urlsplit(self.path), f"http://127.0.0.1:{self.server.server_port}"
        if url.path == "/authorize":
            query = dict(parse_qsl(url.query))
            redirect_url = f"{query['redirect_uri']}?{urlencode({'code': 'granted', 'state': query['state']})}"
            return self.send_json(302, {}, Location=redirect_url)
        endpoints = {"authorization": "authorize", "token": "token", "userinfo": "oidc"}
        responses = {
            "/.well-known/openid-configuration": {
                f"{key}_endpoint": f"{base_url}/{path}" for key, path in endpoints.items()
            },
            "/oidc": {"sub": "1", "preferred_username": "ada", "email": EMAIL, "email_verified": True},
            "/github": {"id": 1, "login": "ada"},
            "/github/emails": [{"email": EMAIL, "primary": True, "verified": True}],
            f"/orcid/{ORCID}": {"orcid-identifier": {"path": ORCID}},
        }
        return self.send_json(200, responses[url.path]) if url.path in responses else self.send_json(404, {})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        is_authorized = (form.get("code"), form.get("client_secret")) == ("granted", "secret")
        self.send_json(*((200, {"access_token": "token", "orcid": ORCID}) if is_authorized else (401, {})))

    def send_json(self, status, body, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def run_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
