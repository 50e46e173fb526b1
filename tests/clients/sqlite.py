"""Runs a SQL script on a SQLite file with Python's own library, and prints a query's rows."""

import base64
import json
import sqlite3
import sys
from contextlib import closing

if __name__ == "__main__":
    script = json.load(sys.stdin)
    with closing(sqlite3.connect(sys.argv[1])) as database:
        database.create_function("base64", 1, lambda raw: raw and base64.b64encode(raw).decode())
        database.create_function("from_base64", 1, lambda text: text and base64.b64decode(text))
        run = database.execute if script.startswith("select") else database.executescript
        json.dump(run(script).fetchall(), sys.stdout)
