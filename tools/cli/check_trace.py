"""Reads a trace with a parser that is not ours: check_trace.py FILE.

Fails unless its arrows pair up. Prints how many there are, and the slices' names as ASCII.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

events = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["traceEvents"]
arrows: dict[str, list[tuple[str, float]]] = defaultdict(list)
for event in events:
    if event["ph"] in ("s", "f"):
        arrows[event["id"]].append((event["ph"], event["ts"]))
for arrow, ends in arrows.items():
    if [phase for phase, _ in sorted(ends, key=lambda end: end[1])] != ["s", "f"]:
        sys.exit(f"arrow {arrow} has the ends {ends}")
print(len(arrows), "arrows")
for name in sorted({event["name"] for event in events if event["ph"] == "X"}):
    print(name.encode("ascii", "namereplace").decode())
