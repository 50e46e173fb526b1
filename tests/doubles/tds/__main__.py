"""Prints the port it listens on, and serves until standard input ends."""

import argparse
import decimal
import gc
import os
import socket
import ssl
import sys
import threading
from dataclasses import fields

from .catalog import Conduct, Server
from .connection import serve


def accept(listener: socket.socket, server: Server, tls: ssl.SSLContext | None) -> None:
    while True:
        client, _ = listener.accept()
        threading.Thread(target=serve, args=(client, server, tls), daemon=True).start()


def main() -> None:
    parser = argparse.ArgumentParser(prog="tds", description=__doc__)
    parser.add_argument("--cert", metavar="PEM")
    parser.add_argument("--key", metavar="PEM")
    parser.add_argument("--refuse-logins", metavar="N", type=int, default=0)
    parser.add_argument("--ignore-logins", metavar="N", type=int, default=0)
    parser.add_argument("--edition", metavar="N", type=int, default=3)
    parser.add_argument("--break-tls", action="store_true")
    parser.add_argument("--instance", metavar="NAME", default="")
    parser.add_argument("--idle-seconds", metavar="N", type=float)
    options = parser.parse_args()
    if bool(options.cert) != bool(options.key):
        parser.error("--cert and --key go together")
    tls = None
    if options.cert:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.maximum_version = ssl.TLSVersion.TLSv1_2
        tls.load_cert_chain(options.cert, options.key)
    # Each thread copies this context, which must hold any float exactly.
    decimal.DefaultContext.prec = 400
    decimal.DefaultContext.rounding = decimal.ROUND_HALF_UP
    # Rows are many and hold no cycles, so frequent collection only slows loads down.
    gc.set_threshold(200_000)
    listener = socket.create_server(("127.0.0.1", 0), backlog=128)
    server = Server(Conduct(**{f.name: getattr(options, f.name) for f in fields(Conduct)}))
    threading.Thread(target=accept, args=(listener, server, tls), daemon=True).start()
    print(listener.getsockname()[1], flush=True)
    sys.stdin.buffer.read()
    # Freeing every row first would keep the caller waiting.
    os._exit(0)


main()
