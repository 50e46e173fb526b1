"""A web server with scripted answers, on a free loopback port, which it prints.

FOLDER/routes.json has a list of answers for each path, or for each path with its query. They are
given in turn, and the last from then on. An answer may have `status`, `headers`, `json` or `text`,
its `encoding`, `gzip`, `cut` to break off its body, and `hold` to keep the connection open after
that. With `stall` it never comes, and `drop` hangs up instead.
`{self}` stands for the server's own address. Each request becomes a line of FOLDER/requests.
"""

import argparse
import gzip
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--cert", help="a PEM certificate, to serve HTTPS")
parser.add_argument("--key", help="the certificate's PEM key")
parser.add_argument("--client-issuer", help="a PEM certificate that must have signed the client's")
options = parser.parse_args()
routes: dict[str, list[dict[str, Any]]] = {}
lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = {"line": f"{self.command} {self.path}", "headers": headers, "body": body.decode()}
        with lock, (options.folder / "requests").open("a") as log:
            print(json.dumps(seen), file=log)
            answers = routes.get(self.path) or routes.get(self.path.partition("?")[0])
            answers = answers or [{"status": 404}]
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if answer.get("stall"):
            self.rfile.read()
            return
        if answer.get("drop"):
            return
        content = (
            json.dumps(answer["json"]) if "json" in answer else answer.get("text", "")
        ).encode(answer.get("encoding", "utf-8"))
        self.send_response(answer.get("status", 200))
        if answer.get("gzip"):
            content = gzip.compress(content)
            self.send_header("Content-Encoding", "gzip")
        for name, value in answer.get("headers", {}).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if answer.get("cut") else content)
        if answer.get("hold"):
            self.rfile.read()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
origin = f"http://127.0.0.1:{server.server_port}"
if options.cert:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(options.cert, options.key)
    if options.client_issuer:
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_verify_locations(options.client_issuer)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    origin = f"https://localhost:{server.server_port}"
routes.update(json.loads((options.folder / "routes.json").read_text().replace("{self}", origin)))
print(server.server_port, flush=True)
server.serve_forever()
