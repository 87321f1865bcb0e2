"""Reads a trace with a parser that is not ours: check_trace.py FILE [--lossy].

Fails unless its arrows pair up and end in slices. With --lossy, a rank may have lost its last events.
Prints how many arrows there are, and each kind of slice and instant with its arguments, as ASCII.
"""

import json
import sys
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from pathlib import Path

events = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["traceEvents"]
arrows: dict[str, list[tuple[float, str, tuple[int, int]]]] = defaultdict(list)
slices: dict[tuple[int, int], list[tuple[float, float]]] = defaultdict(list)
for event in events:
    if event["ph"] in ("s", "f"):
        arrows[event["id"]].append((event["ts"], event["ph"], (event["pid"], event["tid"])))
    elif event["ph"] == "X":
        slices[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
starts = {thread: sorted(start for start, _ in spans) for thread, spans in slices.items()}
reaches: dict[tuple[int, int], list[float]] = {
    thread: list(accumulate((end for _, end in sorted(spans)), max)) for thread, spans in slices.items()
}

for arrow, ends in arrows.items() if "--lossy" not in sys.argv else ():
    if [phase for _, phase, _ in sorted(ends)] != ["s", "f"]:
        sys.exit(f"arrow {arrow} has the ends {ends}")
    for time, _, thread in ends:
        begun = bisect_right(starts[thread], time)
        if begun == 0 or reaches[thread][begun - 1] < time - 0.0005:
            sys.exit(f"arrow {arrow} ends outside every slice: {ends}")
print(len(arrows), "arrows")
shown = [event for event in events if event["ph"] in ("X", "i")]
for line in sorted({" ".join([each["name"], *(f"{k}={v}" for k, v in each["args"].items())]) for each in shown}):
    print(line.encode("ascii", "namereplace").decode())
