"""scaler.py ADDRESS TOKEN: makes the request of each of KEDA's scalers in the input's YAML."""

import json
import sys
from urllib.parse import urlsplit

import requests
import yaml

address, token = sys.argv[1:]
found = {}
for document in yaml.safe_load_all(json.load(sys.stdin)):
    if document and document["kind"] == "ScaledObject":
        trigger = document["spec"]["triggers"][0]["metadata"]
        url = urlsplit(trigger["url"])._replace(scheme="http", netloc=address).geturl()
        assert requests.get(url, timeout=60).status_code == 401
        answer = requests.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=60).json()
        found[trigger["valueLocation"]] = answer[trigger["valueLocation"]]
json.dump(found, sys.stdout)
