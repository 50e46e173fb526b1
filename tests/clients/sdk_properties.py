"""Finds the properties in Data Factory's SDK that `gristmill schema` lacks for a type it has."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from azure.mgmt.datafactory import models

OWN = "typeProperties."


def objects(node: object) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    for child in children:
        yield from objects(child)


def main() -> None:
    known: dict[str, set[str]] = defaultdict(set)
    for case in objects(json.load(sys.stdin)):
        if "if" in case and "then" in case:
            for kind in case["if"].get("properties", {}).get("type", {}).get("enum", []):
                for part in objects(case["then"]):
                    known[kind].update(name.lower() for name in part.get("properties", {}))
    checked, missing = 0, []
    bases: list[Any] = [models.LinkedService, models.Dataset, models.Activity]
    for base in bases:
        for kind, name in base._flatten_subtype("type", vars(models)).items():
            keys = [own["key"] for own in getattr(models, name)._attribute_map.values()]
            names = [key.removeprefix(OWN) for key in keys if key.startswith(OWN) and kind in known]
            checked += len(names)
            missing += [f"{kind}.{own}" for own in names if own.lower() not in known[kind]]
    json.dump({"checked": checked, "missing": missing}, sys.stdout)


if __name__ == "__main__":
    main()
