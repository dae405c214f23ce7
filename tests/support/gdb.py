"""Live gdb as an oracle: the frames at each of its stops."""

import json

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


def stops(program, start, command, breakpoint=None, limit=5000, until=()):
    """Runs to the address of `start`, and then repeats `command`."""
    tools.need("gdb")
    tools.write("frames.py", SCRIPT)
    setup = ["set backtrace past-main on", "handle all nostop noprint pass",
             "set startup-with-shell off", "unset environment LINES", "unset environment COLUMNS",
             f"tbreak *{start}", "run"] + [f"break *{breakpoint}"] * bool(breakpoint)
    tools.call("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", "frames.py",
               *(word for each in setup for word in ("-ex", each)),
               "-ex", f"python record({command!r}, {limit}, {until!r})", program)
    with open("stops.json") as file:
        return json.load(file)
