"""post_json.py URL TOKEN: posts its standard input, and prints the answer's status and body."""

import json
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

URL, TOKEN = sys.argv[1:]
request = Request(URL, sys.stdin.buffer.read(), {"Authorization": f"Bearer {TOKEN}"})
try:
    answer = build_opener(ProxyHandler({})).open(request)
except HTTPError as refusal:
    answer = refusal
json.dump({"status": answer.status, "body": json.loads(answer.read() or "null")}, sys.stdout)
