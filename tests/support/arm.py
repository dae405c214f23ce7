"""Random Arm programs, assembled by GNU as, and runs of them whose every step is known."""

import collections
import dataclasses
import random

from . import tools

PREFIXES = {"a64": "aarch64-linux-gnu-", "a32": "arm-linux-gnueabihf-"}
FLAGS = {"a64": [], "thumb": ["-mthumb"], "a32": ["-marm"]}
BASE = 0x10000
# By kind: the ways to write it in AArch64, and in AArch32 with a place for a condition.
TEXTS = {
    "plain": (["add x1, x2, #3", "ldr x3, [x4]", "paciasp"],
              ["add{} r1, r2, r3", "ldr{} r9, [r4, #400]", "mov{} r8, r1"]),
    "jump": (["b @"], ["b{} @"]),
    "conditional": (["b.ne @", "cbz x1, @", "tbnz w2, #3, @"], ["bne @"]),
    "call": (["bl @"], ["bl{} @"]),
    "indirect call": (["blr x3", "blraa x3, x4", "blrabz x5"], ["blx{} r3"]),
    "indirect jump": (["br x16", "braa x3, x4"], ["bx{} r2", "ldr{} pc, [r1]"]),
    "return": (["ret", "retaa", "retab"], ["bx{} lr", "pop{} {{r4, pc}}", "pop{} {{r4, r9, pc}}"]),
    "system call": (["svc #0"], ["svc #0"]),
    "trap return": (["eret", "eretaa"], ["subs pc, lr, #4"]),
}
WEIGHTS = {"plain": 12, "jump": 1, "conditional": 4, "call": 2, "indirect call": 1,
           "indirect jump": 0.5, "return": 0.5, "system call": 0.2}

# `trap` is where an interrupt that came just before it will go back to, as an Instruction.
Step = collections.namedtuple("Step", "instruction is_skipped depth trap")


def tool(target, name):
    program = PREFIXES["a64" if target == "a64" else "a32"] + name
    tools.need(program)
    return program


def compile_program(target, source, name, *flags):
    compiler = tool(target, "g++" if str(source).endswith(".cc") else "gcc")
    tools.call(compiler, "-g", *FLAGS[target], tools.TESTS / "programs" / source, "-o", name,
               *flags)
    return f"./{name}"


def emulator(target):
    program = "qemu-aarch64" if target == "a64" else "qemu-arm"
    tools.need(program)
    return [program, "-L", "/usr/" + tool(target, "gcc").removesuffix("-gcc")]


def assemble(target, source, name="code"):
    """Leaves NAME.elf and NAME.bin. Returns the labels."""
    head = ".arch armv8.3-a" if target == "a64" else ".arch armv7-a\n.syntax unified"
    tools.write(f"{name}.s", f"{head}\n{source}\n")
    tools.call(tool(target, "as"), f"{name}.s", "-o", f"{name}.o")
    tools.call(tool(target, "ld"), f"-Ttext={BASE:#x}", f"--entry={BASE:#x}", f"{name}.o", "-o",
               f"{name}.elf")
    tools.call(tool(target, "objcopy"), "-O", "binary", "-j", ".text", f"{name}.elf", f"{name}.bin")
    lines = [line.split() for line in tools.call(tool(target, "nm"), f"{name}.elf").out.split("\n")]
    return {words[2]: int(words[0], 16) & ~1 for words in lines if len(words) == 3}


@dataclasses.dataclass(eq=False)
class Instruction:
    kind: str
    text: str
    mode: str
    function: int
    may_skip: bool = False
    target: "Instruction" = None
    following: "Instruction" = None
    address: int = 0
    bytes: bytes = b""


class Program:
    """Function 0 loops for ever, each calls only later ones, and the last handles exceptions."""

    def __init__(self, chance, target, count=12, calls_system=True):
        self.random, self.target, self.calls_system = chance, target, calls_system
        modes = [target if target == "a64" else chance.choice(["a32", "thumb"])
                 for _ in range(count)]
        self.functions = [self._function(number, count, mode) for number, mode in enumerate(modes)]
        self.handler = self.functions[-1][0]
        for body in self.functions:
            self._aim(body)
        self._assemble()

    def _add(self, body, kind, number, mode, may_skip):
        text = self.random.choice(TEXTS[kind][mode != "a64"])
        may_skip &= "{}" in text
        if may_skip and mode == "thumb":
            body.append(Instruction("plain", "it hi", mode, number))
        if may_skip and kind == "jump" and mode == "a32":
            kind = "conditional"
        body.append(Instruction(kind, text.format("hi" * may_skip), mode, number, may_skip))

    def _function(self, number, count, mode):
        body = []
        for kind in ["plain"] + self.random.choices(list(WEIGHTS), WEIGHTS.values(),
                                                    k=self.random.randint(4, 30)):
            is_barred = (("call" in kind and number >= count - 2) or
                         (kind == "system call" and not self.calls_system) or
                         (kind == "return" and (number in (0, count - 1) or mode == "a64")))
            self._add(body, "plain" if is_barred else kind, number, mode,
                      body != [] and (kind == "return" or self.random.random() < 0.25))
        self._add(body, "call" if not number else "plain", number, mode, False)
        self._add(body, {0: "jump", count - 1: "trap return"}.get(number, "return"), number, mode,
                  False)
        for each, following in zip(body, body[1:]):
            each.following = following
        return body

    def targets(self, each, backwards=False):
        """Nothing goes into an IT block, or to where it would have gone anyway."""
        if "call" in each.kind:
            return [body[0] for body in self.functions[each.function + 1:-1]]
        body = self.functions[each.function]
        at = body.index(each)
        return [other for index, other in enumerate(body) if (index > at + 1 or backwards) and
                index != at + 1 and body[index - 1].text != "it hi"] or body[:1]

    def _aim(self, body):
        for each in body:
            if "@" in each.text:
                each.target = self.random.choice(self.targets(
                    each, each.kind == "conditional" and self.random.random() < 0.3))
                if each.kind == "call" and each.target.mode != each.mode:
                    each.text = each.text.replace("blhi", "bl").replace("bl ", "blx ")
                    if each.may_skip and each.mode == "thumb":
                        each.text = each.text.replace("blx", "blxhi")
                    each.may_skip = "hi" in each.text

    def _assemble(self):
        names = {each: f"i{number}" for number, each in enumerate(sum(self.functions, []))}
        lines = []
        for number, body in enumerate(self.functions):
            lines += [".balign 8", {"a64": "", "a32": ".arm", "thumb": ".thumb"}[body[0].mode],
                      f".type f{number}, %function", f"f{number}:"]
            for each in body:
                target = f"f{each.target.function}" if each.kind == "call" else names.get(
                    each.target, "")
                lines.append(f"{names[each]}: {each.text.replace('@', target)}\n{names[each]}_end:")
            lines += ["nop", f".size f{number}, . - f{number}"]
        labels = assemble(self.target, "\n".join(lines))
        tools.call(tool(self.target, "strip"), "-w", "-N", "i*", "code.elf")
        with open("code.bin", "rb") as file:
            self.code = file.read()
        for each, name in names.items():
            each.address = labels[name]
            each.bytes = self.code[each.address - BASE:labels[f"{name}_end"] - BASE]

    def run(self, count, interrupts=0.003):
        """Gives the Steps. A system call goes to the handler."""
        steps, stack, at, is_trapped = [], [], self.functions[0][0], False
        while len(steps) < count:
            trap = None
            if steps and not is_trapped and self.random.random() < interrupts:
                trap, at, is_trapped = at, self.handler, True
                stack.append(trap)
            is_skipped = (at.may_skip or at.kind == "conditional") and self.random.random() < 0.5
            steps.append(Step(at, is_skipped, len(stack), trap))
            if is_skipped or at.kind == "plain":
                at = at.following
            elif "return" in at.kind:
                is_trapped &= at.kind == "return"
                at = stack.pop()
            else:
                stack += [at.following] * ("call" in at.kind)
                is_trapped |= at.kind == "system call"
                at = (self.handler if at.kind == "system call" else
                      at.target or self.random.choice(self.targets(at)))
        return steps


def random_run(seed, count, **options):
    program = Program(random.Random(seed), ["a64", "a32", "a32"][seed % 3])
    return program, program.run(count, **options)


def addresses(steps):
    return [step.instruction.address for step in steps]
