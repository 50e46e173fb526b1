"""strangers.py ADDRESS TOKEN: calls each gRPC method of the input, with that token and without one.

It prints the status codes that it got over TLS, and those that it got without.
"""

import json
import os
import sys
from pathlib import Path

import grpc


def codes(channel: grpc.Channel, methods: list[str], token: str) -> list[str]:
    found = set()
    for method in methods:
        for metadata in ([], [("authorization", f"Bearer {token}")]):
            try:
                channel.unary_unary(method)(b"", metadata=metadata, timeout=60)
                found.add("OK")
            except grpc.RpcError as error:
                found.add(error.code().name)
    return sorted(found)


port, token, methods = sys.argv[1].rsplit(":", 1)[1], sys.argv[2], json.load(sys.stdin)
trust = grpc.ssl_channel_credentials(Path(os.environ["SSL_CERT_FILE"]).read_bytes())
secure, plain = (
    grpc.secure_channel(f"localhost:{port}", trust),
    grpc.insecure_channel(f"127.0.0.1:{port}"),
)
json.dump({"tls": codes(secure, methods, token), "plain": codes(plain, methods, token)}, sys.stdout)
