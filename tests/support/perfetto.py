"""Queries of Perfetto's trace processor, by the messages of its trace_processor.proto."""

import pathlib

from . import tools


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def read_varint(data, at):
    number = shift = 0
    while True:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            return number, at


def fields(data, wanted):
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        value, at = (0, at + 8) if tag & 7 == 1 else read_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        if tag >> 3 == wanted:
            yield value


def query(path, *statements):
    """Each statement selects one column of text. Returns the rows of each, split at |."""
    append, finish, run = 1, 2, 3
    calls = [field(2, append) + field(101, pathlib.Path(path).read_bytes()), field(2, finish)]
    calls += [field(2, run) + field(103, field(1, text.encode())) for text in statements]
    stream = b"".join(field(1, field(1, number) + each) for number, each in enumerate(calls, 1))
    done = tools.call("node", tools.TESTS / "peers" / "perfetto.js",
                      tools.peer("perfetto/**/engine_bundle.js"), input=stream)
    results = [[]]
    for result in (each for reply in fields(done.stdout, 1) for each in fields(reply, 203)):
        assert not list(fields(result, 2))
        for batch in fields(result, 3):
            texts = b"".join(fields(batch, 5)).decode().split("\0")[:-1]
            results[-1] += [text.split("|") for text in texts]
            results += [[]] * any(fields(batch, 6))
    return results[:-1]


def slices(path):
    """(thread, depth, name, position, start, duration), in order. Nothing may be amiss."""
    found, faults = query(
        path,
        "select printf('%s|%d|%s|%s|%d|%d', thread.name, depth, slice.name, "
        "extract_arg(slice.arg_set_id, 'debug.position'), ts, dur) from slice "
        "join thread_track on track_id = thread_track.id join thread using (utid) "
        "order by utid, ts, slice.id",
        "select name from stats where value > 0 and (severity != 'info' or name like 'misplaced%')")
    assert not faults
    return [(thread, int(depth), name, position, int(start), int(duration))
            for thread, depth, name, position, start, duration in found]
