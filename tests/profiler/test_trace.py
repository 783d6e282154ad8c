"""trace.json follows the rules of Perfetto's importer, and agrees with profile.json."""

import gzip
import json
from collections import Counter, defaultdict
from itertools import pairwise

import pytest
from harness import report
from profiling import MARKUP, Profiled, network


def nanoseconds(microseconds):
    assert abs(1000 * microseconds - round(1000 * microseconds)) < 1e-6
    return round(1000 * microseconds)


def span(event):
    return nanoseconds(event["ts"]), nanoseconds(event["ts"]) + nanoseconds(event["dur"])


def track(event):
    return event["pid"], event["tid"]


def slices(events, *categories):
    return [event for event in events if event["ph"] == "X" and event["cat"] in categories]


def names(events, kind):
    return {track(it): it["args"]["name"] for it in events if it["name"] == f"{kind}_name"}


def arrows(events):
    """Checks the rules, and gives each flow as (category, first slice, second slice)."""
    threads, processes = names(events, "thread"), {pid for pid, _ in names(events, "process")}
    tracks, open_flows, found = defaultdict(list), {}, []

    def enclosing(event):
        # Only slices that come earlier in the file count.
        time = nanoseconds(event["ts"])
        (only,) = [it for it in tracks[track(event)] if span(it)[0] <= time < span(it)[1]]
        return only

    for event in events:
        assert event["pid"] in processes
        key = event.get("cat"), event["name"], event.get("id")
        if event["ph"] == "X":
            assert track(event) in threads
            assert event["dur"] > 0
            tracks[track(event)].append(event)
        elif event["ph"] == "s":
            assert isinstance(event["id"], int)
            assert key not in open_flows
            open_flows[key] = enclosing(event)
        elif event["ph"] == "f":
            assert event["bp"] == "e"
            assert open_flows[key]["ts"] <= event["ts"]
            found.append((event["cat"], open_flows.pop(key), enclosing(event)))
        elif event["ph"] == "C":
            assert all(isinstance(value, int | float) for value in event["args"].values())
        else:
            assert event["ph"] == "M"
    assert not open_flows
    for own in tracks.values():
        spans = sorted(map(span, own))
        assert all(a[1] <= b[0] for a, b in pairwise(spans))
    return found


@pytest.mark.parametrize("target", ["m1", "tiny"])
def test_the_trace_is_well_formed_and_agrees_with_the_profile(g, tmp_path, target):
    project = Profiled(network(g), tmp_path, "--target", target)
    events, profile = project.trace("--regions", "a=body/*,b=*/*"), project.profile()
    flows, machine = arrows(events), profile["machine"]
    commands, threads = slices(events, "command"), names(events, "thread")
    assert len(commands) == profile["commands"]
    assert sum(it["args"]["dram_bytes"] for it in commands) == profile["dram_bytes"]
    end = profile["cycles"] * 1000 / machine["clock_mhz"]
    assert max(span(it)[1] for it in commands) == pytest.approx(end, abs=0.5)
    busy = Counter()
    for command in commands:
        busy[threads[track(command)]] += command["args"]["cycles"]
    for engine in ["load", "store", "matrix", "vector"]:
        total = profile["cycles"] * machine["cores"]
        assert busy[engine] / total == pytest.approx(profile["busy"][engine])

    path = Counter()
    for step in slices(events, "critical", "wait"):
        path[step["name"]] += step["args"]["cycles"]
    charged = {
        it.get("name") or it["cause"]: it["cycles"] for it in profile["layers"] + profile["waits"]
    }
    assert path == Counter(charged)
    assert {it["name"] for it in slices(events, "node")} == {it["name"] for it in profile["layers"]}
    assert MARKUP in {command["name"] for command in commands}
    assert [region["name"] for region in slices(events, "region")] == ["b", "a"]

    listing = "\n".join(report("inspect", project.program, "--disassemble")["disassembly"])
    assert sum(kind == "semaphore" for kind, _, _ in flows) == listing.count("wait=")
    for kind, first, second in flows:
        if kind == "semaphore":
            assert span(first)[1] < span(second)[0]
        else:
            assert first["name"] == second["name"]
            assert span(second)[1] <= span(first)[1]

    counters = defaultdict(list)
    for event in events:
        if event["ph"] == "C":
            counters[event["name"]] += event["args"].values()
    assert 0 < max(counters["DRAM"]) <= machine["dram_bytes_per_cycle"] + 1e-6
    assert 32 * 32 * 9 < max(counters["SRAM"]) <= machine["sram_bytes"]


def test_filters_keep_their_commands_and_leave_no_loose_arrow(g, tmp_path):
    project = Profiled(network(g), tmp_path)
    whole = project.trace()
    events = project.trace("--trace_nodes", "body/*", "--trace_engines", "matrix,load")
    threads = names(whole, "thread")
    assert slices(events, "command") == [
        command
        for command in slices(whole, "command")
        if command["name"].startswith("body/") and threads[track(command)] in ["matrix", "load"]
    ]
    assert {kind for kind, _, _ in arrows(events)} == {"node", "semaphore"}


def test_gzip_holds_the_same_trace(g, tmp_path):
    project = Profiled(network(g), tmp_path)
    project.profile("--gzip")
    assert not (project.files / "trace.json").exists()
    packed = json.loads(gzip.decompress((project.files / "trace.json.gz").read_bytes()))
    assert packed["traceEvents"] == project.trace()
