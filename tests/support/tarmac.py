"""Tarmac text in three styles, for a run that writes random values."""

import collections

STYLES = ["fast", "gem5", "es"]
MEMORY, MEMORY_BYTES = 0x8000, 256
SETS = {"a64": "O", "a32": "A", "thumb": "T"}

# `kind` is "register", "read" or "write", and `where` a number or an address.
Access = collections.namedtuple("Access", "kind where data")


def invent_accesses(chance, steps):
    """A list for each step. Reads agree with what was written."""
    width = 8 if steps[0].instruction.mode == "a64" else 4
    memory, made = bytearray(chance.randbytes(MEMORY_BYTES)), []
    for step in steps:
        made.append([])
        for _ in range(0 if step.is_skipped else chance.choice([0, 1, 1, 2])):
            kind, size = chance.choice(["register", "read", "write"]), chance.choice([1, 2, 4, 8])
            at = int(chance.random() ** 4 * (MEMORY_BYTES - size)) // size * size
            if kind == "register":
                made[-1].append(Access(kind, int(chance.random() ** 4 * 8), chance.choice(
                    [bytes(width), chance.randbytes(width)])))
                continue
            if kind == "write" and chance.random() < 0.8:
                memory[at:at + size] = chance.randbytes(size)
            made[-1].append(Access(kind, MEMORY + at, bytes(memory[at:at + size])))
    return made


def _access(style, lead, access, is_a64):
    digits = access.data[::-1].hex()
    if access.kind == "register":
        return f"{lead} R {'X' if is_a64 else 'r'}{access.where} {digits}"
    if style != "es":
        digits = f"{digits[:8]}_{digits[8:]}" if len(digits) > 8 and style == "fast" else digits
        return (f"{lead} M{access.kind[0].upper()}{len(access.data)} "
                f"{access.where:08x}:{access.where:012x} {digits}")
    row = (digits + ".." * (access.where % 16)).rjust(32, ".")
    return (f"{lead} {'LD' if access.kind == 'read' else 'ST'} {access.where // 16 * 16:016x} "
            f"{' '.join(row[at:at + 8] for at in range(0, 32, 8))}    S:0000008000    NM ISH")


def _instruction(style, lead, number, step):
    each = step.instruction
    halves = [each.bytes[at:at + 2][::-1].hex() for at in range(0, len(each.bytes), 2)]
    bits = "".join(halves if each.mode == "thumb" else halves[::-1])
    state = "EL1h_s" if each.mode == "a64" else "svc_s"
    if style == "es":
        return (f"{lead} ES  ({each.address:016x}:{bits}) {SETS[each.mode]} {state.lower()}: "
                f"{'CCFAIL' * step.is_skipped:8}{each.text}")
    return (f"{lead} {'IS' if step.is_skipped else 'IT'} ({number}) {each.address:08x} {bits} "
            f"{SETS[each.mode]} {state} : {each.text}")


def records(style, steps, accesses=None, cpu="cpu0"):
    """The lines of each step. Step n is at 10n ns, or in gem5's style at cycle 3n."""
    for number, step in enumerate(steps, 1):
        lead = f"{3 * number} clk {cpu}" if style == "gem5" else f"{10 * number} ns"
        indent, lines = " " * 19 if style == "es" else lead, []
        if step.trap and style == "es":
            lines = [f"{indent} BR ({step.trap.address:08x}) {SETS[step.trap.mode]}",
                     f"{lead}  ES  EXC [0x80] IRQ"]
        elif step.trap:
            lines = [f"{lead} E {step.trap.address:08x} 00000085 CoreEvent_CURRENT_SPx_IRQ"]
        yield lines + [_instruction(style, lead, number, step)] + [
            _access(style, indent, access, step.instruction.mode == "a64")
            for access in (accesses[number - 1] if accesses else [])]


def text(style, steps, accesses=None):
    return "".join(f"{line}\n" for lines in records(style, steps, accesses) for line in lines)
