"""Random runs whose call stacks are known, and the motions done by brute force."""

import collections
import random

from . import machine, pt, tools

BASE = 0x7F12FFFFFA00
BY_INSTRUCTION = ["stepi", "nexti", "finish", "continue", "instance"]
STOPPED_BY_BREAKPOINTS = ("nexti", "next", "finish", "line-finish", "continue")


class OrderlyThread(machine.Thread):
    """Every return goes to its call, or to a caller from before the trace. Signals may come."""

    def __init__(self, chance, program):
        super().__init__(chance, program)
        self.depth, self.depths = 0, []
        # The stack holds addresses to return to, and for a signal, a tuple of one to resume at.
        self.stacks = []
        self.restorer = program.base + len(program.code)
        program.code += b"\x0f\x05"
        program.instructions[self.restorer] = machine.Instruction("system call", 2, None)

    def take_signal(self):
        handler = self.random.choice(self.program.entries)
        resumes = [each[0] if isinstance(each, tuple) else each for each in self.stack]
        if self.address != self.restorer and handler not in resumes + [
                self.address, self.address - 2]:
            self.stack.append((self.address,))
            self.address, self.depth = handler, self.depth + 1

    def _return(self):
        if self.stack and isinstance(self.stack[-1], tuple):
            return self.restorer
        self.depth -= 1
        return self.stack.pop() if self.stack else self.random.choice(self.program.addresses)

    def step(self):
        instruction = self.program.instructions[self.address]
        following = self.address + instruction.size
        self.history.append(self.address)
        self.depths.append(self.depth)
        self.stacks.append(tuple(self.stack[-6:]))
        if self.address == self.restorer:
            (following,), self.depth = self.stack.pop(), self.depth - 1
        elif instruction.kind == "return":
            following = self._return()
        elif instruction.kind != "conditional" or self.random.random() < 0.5:
            # The last functions call nothing, so going to them lets the stack shrink.
            entries = self.program.entries[-3 if len(self.stack) > 12 else 0:]
            target = (self.random.choice(entries) if instruction.kind.startswith("indirect") else
                      instruction.target or following)
            if instruction.kind == "indirect call" or (
                    instruction.kind == "call" and target != following):
                self.stack.append(following)
                self.depth += 1
            following = target
        self.address = following
        return instruction


def record(seed, count, features=(), padding=0, orderly=True, **options):
    """Returns the thread, and the words that open its trace. The run depends only on `seed`.

    `padding` bytes go between every few hundred instructions, which makes many segments.
    """
    chance = random.Random(seed)
    program = machine.Program(chance, BASE)
    thread = (OrderlyThread if orderly else machine.Thread)(chance, program)
    processor = machine.Processor(random.Random(seed + 1), features, **options)
    while len(thread.history) < count:
        processor.run_on(thread, chance.randrange(1, 600))
        processor.flush()
        processor.out += pt.PAD * padding
        if orderly and chance.random() < 0.2:
            processor.interrupt(thread)
            thread.take_signal()
    processor.interrupt(thread)
    return thread, [tools.write("trace.pt", bytes(processor.out)), "--image",
                    f"{tools.write('code.bin', program.code)}@{BASE:#x}"]


class Walker:
    """The motions as the manual defines them. Positions are from 1.

    `visits` says where a line step may land, `places` is what breakpoints match, and `lines` has
    the line of each instruction.
    """

    def __init__(self, addresses, depths, visits=None, places=None, lines=None):
        self.lines = [None] + (lines or [])
        self.addresses, self.depths = [None] + addresses, [None] + depths
        self.visits, self.places = [None] + (visits or []), [None] + (places or addresses)
        self.position = 1
        # By number: the place, whether it is enabled, and how many hits to ignore.
        self.breakpoints = {}

    def _is_hit(self, position):
        hit = False
        for each in self.breakpoints.values():
            if each[1] and each[0] == self.places[position]:
                hit |= not each[2]
                each[2] -= bool(each[2])
        return hit

    def _move_once(self, name, step):
        start = self.position
        depth = self.depths[start] - name.endswith("finish")
        while 1 <= self.position + step < len(self.addresses):
            self.position += step
            at = self.position
            if name in STOPPED_BY_BREAKPOINTS and self._is_hit(at):
                return name == "continue"
            depth = min(depth, self.depths[at])
            is_shallow = self.depths[at] == depth
            if (name == "stepi" or (name in ("nexti", "finish") and is_shallow) or
                    (name == "instance" and self.addresses[at] == self.addresses[start]) or
                    (name == "line-instance" and self.places[at] == self.lines[start]) or
                    (name == "step" and self.visits[at]) or
                    (name in ("next", "line-finish") and self.visits[at] and is_shallow)):
                return True
        return False

    def do(self, command):
        name, *operands = command.split()
        numbers = [int(each) for each in operands if each.isdigit()]
        if name == "goto":
            self.position = numbers[0]
        elif name == "delete":
            del self.breakpoints[numbers[0]]
        elif name in ("enable", "disable"):
            self.breakpoints[numbers[0]][1] = name == "enable"
        elif name == "ignore":
            self.breakpoints[numbers[0]][2] = numbers[1]
        else:
            for _ in range(numbers[0] if numbers else 1):
                if not self._move_once(name.removeprefix("reverse-"),
                                       -1 if name.startswith("reverse-") else 1):
                    break
        return self.position


def check_motions(words, walker, chance, motions, places, rounds, first=1, last=None):
    """`places` maps the text of locations to what the walker's breakpoints match."""
    commands, expected, number = [], [], 0
    places_are_lines = len(walker.lines) > 1
    for _ in range(rounds):
        roll, numbers = chance.random(), list(walker.breakpoints)
        if roll < 0.06 and len(numbers) < 3:
            location, number = chance.choice(list(places)), number + 1
            walker.breakpoints[number] = [places[location], True, 0]
            commands.append(f"break {location}")
            expected.append(walker.position)
            continue
        if roll < 0.2 and numbers:
            name = chance.choice(["delete", "delete", "enable", "disable", "ignore"])
            command = f"{name} {chance.choice(numbers)}" + f" {chance.randrange(9)}" * (
                name == "ignore")
        elif roll < 0.5 or (places_are_lines and not walker.lines[walker.position]):
            command = f"goto {chance.randint(first, last or len(walker.addresses) - 1)}"
        else:
            command = chance.choice(["", "reverse-"]) + chance.choice(motions) + chance.choice(
                ["", "", f" {chance.randint(1, 9)}"])
        commands.append(command)
        expected.append(walker.do(command))
    found = tools.positions(words, *commands)
    for index, (ours, right) in enumerate(zip(found, expected, strict=True)):
        assert ours == right, list(zip(commands, expected))[max(index - 5, 0):index + 1]


def choose_places(addresses, chance):
    """Code that ran once, seldom, often and never."""
    ranked = [address for address, _ in collections.Counter(addresses).most_common()]
    chosen = ranked[-12:] + chance.choices(ranked, k=8) + [BASE - 1, ranked[0] + 1]
    return {f"*{address:#x}": address for address in chosen}


def our_depths(words, count):
    stops = tools.replay_records(words, "goto 1", *["stepi"] * (count - 1))
    return [stop["depth"] for stop in stops if stop["type"] == "stop"]


def check_consistency(words, addresses, seed, rounds=300):
    """For a trace whose true depths are unknown: the motions must keep to those that it shows."""
    chance = random.Random(seed)
    check_motions(words, Walker(addresses, our_depths(words, len(addresses))), chance,
                  BY_INSTRUCTION, choose_places(addresses, chance), rounds)
