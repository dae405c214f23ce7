"""Live gdb as an oracle: the frames at each of its stops."""

import contextlib
import json
import os
import pathlib
import subprocess
import time

from . import tools

# Frames that gdb makes up for tail calls are left out: a tail call keeps the depth.
SCRIPT = '''
import json
def frames():
    frame, found = gdb.newest_frame(), []
    while frame:
        if frame.type() == gdb.SIGTRAMP_FRAME:
            found.append(dict(kind="trap"))
        elif frame.type() != gdb.TAILCALL_FRAME:
            found.append(dict(kind="inlined" if frame.type() == gdb.INLINE_FRAME else "function",
                              addr=frame.pc(), line=frame.find_sal().line or None))
        frame = frame.older()
    return found
def record(command, limit, until):
    stops = []
    while len(stops) < limit:
        gdb.execute(command, to_string=True)
        if not gdb.selected_inferior().pid or (until and gdb.newest_frame().name() in until):
            break
        stops.append(frames())
    json.dump(stops, open("stops.json", "w"))
'''


@contextlib.contextmanager
def serving(emulator, program):
    """Any emulator waits for gdb at the socket `stub`."""
    if not emulator:
        yield
        return
    with subprocess.Popen([*emulator, "-g", "stub", program], stdout=subprocess.DEVNULL) as stub:
        try:
            while not os.path.exists("stub") and stub.poll() is None:
                time.sleep(0.01)
            yield
        finally:
            stub.kill()
    pathlib.Path("stub").unlink(missing_ok=True)


def stops(program, start, command, breakpoint=None, limit=5000, until=(), emulator=None):
    """Runs to the address of `start`, and then repeats `command`."""
    debugger = "gdb-multiarch" if emulator else "gdb"
    tools.need(debugger)
    tools.write("frames.py", SCRIPT)
    setup = ["set backtrace past-main on", "handle all nostop noprint pass",
             "set startup-with-shell off", "unset environment LINES", "unset environment COLUMNS",
             f"tbreak *{start}", *(["target remote stub", "continue"] if emulator else ["run"])]
    setup += [f"break *{breakpoint}"] * bool(breakpoint)
    with serving(emulator, program):
        tools.call(debugger, "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x",
                   "frames.py", *(word for each in setup for word in ("-ex", each)),
                   "-ex", f"python record({command!r}, {limit}, {until!r})", program)
    with open("stops.json") as file:
        return json.load(file)


def served_stops(start, command, breakpoint=None, limit=5000, until=()):
    """As stops(), with gdb on our server."""
    tools.need("gdb-multiarch")
    tools.write("frames.py", SCRIPT)
    setup = ["set backtrace past-main on", f"tbreak *{start}", "continue"]
    setup += [f"break *{breakpoint}"] * bool(breakpoint)
    tools.run("gdb", "run.tw", "--batch", "-x", "frames.py",
              *(word for each in setup for word in ("-ex", each)),
              "-ex", f"python record({command!r}, {limit}, {until!r})", "--", "-nx")
    with open("stops.json") as file:
        return json.load(file)


def our_stops(start, command, count, *setup):
    """As stops(), with the position of each."""
    found = []
    for each in tools.replay_records(["run.tw"], *setup, f"goto {start}",
                                     *[f"{command}\nbt"] * count):
        if each["type"] == "stop":
            found.append(dict(each, frames=[]))
        elif each["type"] == "frame" and each["kind"] in ("trap", "gap"):
            found[-1]["frames"].append(dict(kind=each["kind"]))
        elif each["type"] == "frame":
            found[-1]["frames"].append(dict(kind=each["kind"], addr=int(each["addr"], 16),
                                            line=each["line"]))
    return found[1:]


def drop_returns_to_the_same_line(stops):
    """gdb may stop where a call comes back to its line. That begins no visit, so we do not."""
    kept = stops[:1]
    for before, frames in zip(stops, stops[1:]):
        is_return = len(frames) < len(before) and frames[0]["line"] == before[-len(frames)]["line"]
        kept += [frames] * (not is_return)
    return kept
