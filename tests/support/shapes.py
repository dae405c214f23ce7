"""The fields of every JSON record, and their types, gathered by running each command."""

import collections

from . import gpu, pt, tools, walked

PROMISED = tools.TESTS / "abi" / "json.json"
TYPES = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string",
         list: "array", dict: "object"}
# Their keys are the names of events.
BY_EVENT = {"counts", "weights", "inclusive", "inclusive_weights", "samples"}


def add(fields, value, path):
    if path:
        fields[path].add(TYPES[type(value)])
    if isinstance(value, dict) and path.split(".")[-1] not in BY_EVENT:
        for key, each in value.items():
            add(fields, each, f"{path}.{key}".lstrip("."))
    for each in value if isinstance(value, list) else []:
        add(fields, each, f"{path}[]")


def gather(runs, prefix=""):
    """By command and type of record: the types that each field has had."""
    found = collections.defaultdict(lambda: collections.defaultdict(set))
    for command, *words in runs:
        done = tools.run(*command.split(), "--json", *words, status={0, 1, 2})
        for record in gpu.probed(done.out):
            add(found[f"{prefix}{command}: {record.get('type', 'whole')}"], record, "")
    return found


def script(*commands):
    return ["--batch", *(word for command in commands for word in ("-ex", command))]


def of_processors(lines, costs, costs_trace, sample):
    run, kept = sample(features=("timing",)), tools.TESTS / "recordings"
    torn = tools.write("torn.pt", run.trace + b"\x02\xff" + run.trace)
    tools.run("record", "-q", "-o", "longer.tw", "--", costs, 3)
    return gather([
        ["info", lines.path], ["doctor"],
        ["list", lines.path, "--source", "--events", "--timestamps", "--fold"],
        ["list", lines.path, "--source-only", "--from", "main"], ["list", torn, *run.image],
        ["list", kept / "arm-1.tw"], ["packets", tools.write("few.pt", pt.visit(0x1000))],
        ["stack", lines.path, "classify@1"], ["find", lines.path, "classify"],
        ["find", kept / "values-1.tw", "--write", "0x8000"],
        ["replay", lines.path, *script("break classify", "continue", "bt", "position", "bogus")],
        ["replay", kept / "values-1.tw", *script("print x1", "si", "print 0x8000")],
        ["annotate", costs, costs_trace, "--source"],
        *(["profile", costs_trace, "--by", what] for what in ("image", "procedure", "line")),
        ["profile", costs_trace, "--diff", "longer.tw"],
        ["calls", lines.path], ["calls", lines.path, "classify"], ["cover", lines.path],
        ["diff", costs_trace, "longer.tw"],
        ["diff", lines.path, "--call", "classify@1", "--against", 2],
        ["why", lines.path], ["why", lines.path, "--not", "classify"]])


def of_gpus():
    walked.capture("a.tw", "parting", "spoiled")
    walked.capture("b.tw", "parting", "spoiled", values=gpu.INPUT[::-1])
    gpu.run_body("out[id / 2] = in[id + 1];", "-g", "-o", "wrong.tw")
    return gather([
        ["info", "a.tw"], ["list", "a.tw", "--work-item", 3], ["gpu replay", "a.tw"],
        ["gpu replay", "-t", "races", "-t", "bounds", "wrong.tw"],
        ["find", "a.tw", "--nan"], ["find", "a.tw", "--write", "out[137]"],
        ["replay", "a.tw", "--work-item", 137, "--launch", 2,
         *script("goto end", "print out[137]", "origin out[137]")],
        ["annotate", "a.tw", "--source"], ["profile", "a.tw"], ["diff", "a.tw", "b.tw"]], "GPU ")
