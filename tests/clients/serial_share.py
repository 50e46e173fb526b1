"""Runs a command, and prints the share of its CPU time that threads outside the pool have taken.

It gives that of the busiest such thread, and of all together. It needs Linux.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def main() -> None:
    process = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
    threads: dict[str, tuple[str, int]] = {}
    while process.poll() is None:
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            with suppress(OSError):
                nanoseconds = int((thread / "schedstat").read_text().split()[0])
                threads[thread.name] = ((thread / "comm").read_text().strip(), nanoseconds)
        time.sleep(0.005)
    assert process.returncode == 0, "the command failed"
    total = sum(own for _, own in threads.values())
    serial = [own / total for name, own in threads.values() if name != "compute"]
    json.dump({"busiest": max(serial), "all": sum(serial)}, sys.stdout)


if __name__ == "__main__":
    main()
