"""Holds a trace against the run's statistics, and lists its distinct slices."""

import json
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path


def main() -> None:
    events = json.loads(Path(sys.argv[1]).read_bytes(), parse_float=Decimal)
    statistics = json.loads(Path(sys.argv[2]).read_bytes())
    processes = {
        event["pid"]: event["args"]["name"]
        for event in events
        if event["name"] == "process_name"
    }
    slices = [event for event in events if event["ph"] == "X"]

    open_ends: dict[tuple[int, int], list[Decimal]] = defaultdict(list)
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        ends = open_ends[event["pid"], event["tid"]]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        ends.append(event["ts"] + event["dur"])
        assert ends[-1] == min(ends), f"overlaps its neighbour: {event}"

    on_gpu = [event for event in slices if processes[event["pid"]] == "GPU"]
    assert sum(event["cat"] == "kernel" for event in on_gpu) == statistics["launches"]
    for category, key in ("upload", "bytes_to_device"), ("download", "bytes_to_host"):
        copies = [event for event in on_gpu if event["cat"] == category]
        assert sum(event["args"]["bytes"] for event in copies) == statistics[key]

    lines = {f"{processes[event['pid']]}: {event['name']}\n" for event in slices}
    sys.stdout.buffer.write("".join(sorted(lines)).encode())
    # To Perfetto, a thread's id is the system's, whatever its process.
    assert all(event["tid"] > 1 << 22 for event in on_gpu)
    streams = len({event["tid"] for event in on_gpu})
    print("several streams" if streams > 1 else f"{streams} streams")


main()
