"""Recordings of programs/paths.c, whose lines are known by their comments."""

from . import arm, tools

SOURCE = tools.TESTS / "programs" / "paths.c"


def line(comment):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if text.endswith(f"// {comment}"))


def build(*flags, target=None, name="program"):
    tools.need_x86()
    if target:
        arm.emulator(target)
        return arm.compile_program(target, "paths.c", name, "-static", *flags)
    return tools.compile_program("paths.c", name, "-fno-omit-frame-pointer", *flags)


def record(job, way, program="./program", name=None):
    name = name or f"{job}{way}.tw"
    tools.run("record", "-q", "-o", name, "--", program, job, way, status={0, 132, 134, 139})
    return name


def ask(command, *words, status=0):
    """The records after the header, by type."""
    found = {}
    for record in tools.all_records(command, *words, status=status)[1:]:
        found.setdefault(record["type"], []).append(record)
    return found
