"""Checks JSON files against a JSON Schema, and prints the place of each file's first flaw."""

import json
import sys
from pathlib import Path

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match


def main() -> None:
    schema = json.load(sys.stdin)
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    flaws = {}
    for path in sys.argv[1:]:
        if flaw := best_match(validator.iter_errors(json.loads(Path(path).read_bytes()))):
            flaws[path] = flaw.json_path
    json.dump(flaws, sys.stdout)


if __name__ == "__main__":
    main()
