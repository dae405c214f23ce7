"""Random programs, random runs of them, and a processor that traces those as hardware does."""

import collections

from . import pt

Instruction = collections.namedtuple("Instruction", "kind size target")

CODE = {
    "plain": [b"\x90", b"\x48\x89\xd8", b"\x0f\x1f\x44\x00\x00", b"\xf3\xa4", b"\xc5\xf8\x77"],
    "conditional": [b"\x0f\x84"],
    "jump": [b"\xe9"],
    "call": [b"\xe8"],
    "indirect jump": [b"\xff\xe0"],
    "indirect call": [b"\xff\xd0", b"\x41\xff\xd3"],
    "return": [b"\xc3"],
    "system call": [b"\x0f\x05"],
}
WEIGHTS = [40, 22, 3, 6, 2, 3, 4, 0.5]
DIRECT = ("conditional", "jump", "call")


class Program:
    """Direct jumps and calls only go forwards, so every loop needs a packet."""

    def __init__(self, random, base, functions=30):
        self.base, self.entries, self.instructions = base, [], {}
        bodies, address = [], base
        for number in range(functions):
            kinds = random.choices(list(CODE), WEIGHTS, k=random.randint(2, 40))
            # Now and then, more straight code than one memo entry can count.
            kinds += ["plain"] * (300 if random.random() < 0.03 else 0) + ["return"]
            self.entries.append(address)
            bodies.append([])
            for kind in kinds:
                kind = "plain" if kind == "call" and number == functions - 1 else kind
                opcode = random.choice(CODE[kind])
                bodies[-1].append((address, kind, opcode))
                address += len(opcode) + 4 * (kind in DIRECT)
        self.code = b"".join(self._link(random, bodies))
        self.addresses = list(self.instructions)

    def _link(self, random, bodies):
        for number, body in enumerate(bodies):
            for index, (address, kind, opcode) in enumerate(body):
                size, target = len(opcode) + 4 * (kind in DIRECT), None
                if kind == "call":
                    target = random.choice(self.entries[number + 1:])
                elif kind in DIRECT:
                    target = random.choice(body[index + 1 if kind == "jump" else 0:])[0]
                self.instructions[address] = Instruction(kind, size, target)
                yield opcode + (b"" if target is None else pt.little(target - address - size, 4))


class Thread:
    def __init__(self, random, program):
        self.random, self.program = random, program
        self.address, self.stack = program.entries[0], []
        # What a decoder should list: addresses, and the names of gaps.
        self.history = []

    def step(self):
        """Runs one instruction, and returns it."""
        instruction = self.program.instructions[self.address]
        following = self.address + instruction.size
        self.history.append(self.address)
        if instruction.kind.endswith("call") and instruction.kind != "system call":
            self.stack.append(following)
        if instruction.kind == "return" and self.stack and self.random.random() < 0.98:
            self.address = self.stack.pop()
        elif instruction.kind == "return" or instruction.kind.startswith("indirect"):
            self.address = self.random.choice(self.program.entries)
        elif instruction.kind == "conditional" and self.random.random() < 0.5:
            self.address = following
        else:
            self.address = instruction.target or following
        return instruction


class Processor:
    """Each feature is the name of something that only hardware does."""

    FEATURES = ("timing", "cycles", "long", "deferred", "padding", "interrupts", "overflows",
                "wide", "uncompressed")
    EAX, EBX, MTC_FREQ, NOMINAL, RATIO = 2, 100, 3, 24, 30

    def __init__(self, random, features=(), period=4096, pops=False):
        assert set(features) <= set(self.FEATURES), features
        self.random, self.features, self.period = random, set(features), period
        # Whether a return that is not compressed pops, as in the SDM. Debian's libipt thinks not.
        self.pops = pops
        self.out, self.bits, self.deferred = bytearray(), "", []
        self.returns, self.last_ip, self.enabled = [], 0, False
        self.syncs, self.tsc = [], 1 << 40

    def _happens(self, feature, chance):
        return feature in self.features and self.random.random() < chance

    def flush(self):
        if self.bits:
            self.out += pt.tnt(self.bits, long="long" in self.features)
        self.bits, targets, self.deferred = "", self.deferred, []
        for target in targets:
            self._put_ip(pt.TIP, target)

    def _put_ip(self, opcode, address):
        forms = [3]
        if address is not None and self.last_ip:
            forms = [form for form, bits in ((1, 16), (2, 32), (3, 64))
                     if not (address ^ self.last_ip) >> bits][:1]
            forms += [4, 6] * ("wide" in self.features and not (address ^ self.last_ip) >> 48)
        self.out += pt.ip(opcode, address, self.random.choice(forms))
        self.last_ip = address or self.last_ip

    def _ip(self, opcode, address=None):
        self.flush()
        self._put_ip(opcode, address)
        self.enabled = opcode != pt.PGD

    def _bit(self, taken):
        self.bits += "T" if taken else "N"
        if len(self.bits) == (47 if "long" in self.features else 6):
            self.flush()

    def _target(self, address):
        if self.bits and "deferred" in self.features:
            self.deferred.append(address)
        else:
            self._ip(pt.TIP, address)

    def _crystal(self):
        return self.tsc * self.EAX // self.EBX

    def pass_time(self, ticks):
        before = self._crystal() >> self.MTC_FREQ
        self.tsc += ticks
        for value in range(before + 1, (self._crystal() >> self.MTC_FREQ) + 1):
            if "timing" in self.features and self.syncs:
                self.flush()
                self.out += pt.cyc(self.random.randrange(99)) * ("cycles" in self.features)
                self.out += pt.mtc(value)

    def sync(self, address=None):
        self.flush()
        self.syncs.append(len(self.out))
        status = b""
        if "timing" in self.features:
            fast = self.tsc - self._crystal() * self.EBX // self.EAX
            status = pt.tsc(self.tsc) + pt.tma(self._crystal(), fast) + pt.cbr(self.RATIO)
        self.out += pt.sync(address if self.enabled else None, status=status)
        self.returns, self.last_ip = [], address if self.enabled else 0

    def interrupt(self, thread):
        if self.enabled:
            self._ip(pt.FUP, thread.address)
            self._ip(pt.PGD)

    def _overflow(self, thread):
        self.flush()
        kept = len(thread.history)
        for _ in range(self.random.randrange(50)):
            thread.step()
        thread.history[kept:] = ["overflow"]
        self.out += pt.OVF
        self.returns, self.last_ip = [], 0
        self._ip(pt.FUP, thread.address)

    def _return(self, target):
        if self.returns and self.returns[-1] == target and "uncompressed" not in self.features:
            self.returns.pop()
            self._bit(True)
        else:
            self.returns = self.returns[:-1] if self.pops else []
            # A return's TIP is never deferred: it would be taken for a compressed one.
            self._ip(pt.TIP, target)

    def _retire(self, thread):
        address = thread.address
        kind, size, _ = thread.step()
        if kind == "indirect call" or (kind == "call" and thread.address != address + size):
            self.returns = self.returns[-63:] + [address + size]
        if kind == "conditional":
            self._bit(thread.address != address + size)
        elif kind == "return":
            self._return(thread.address)
        elif kind.startswith("indirect"):
            self._target(thread.address)
        elif kind == "system call":
            self._ip(pt.PGD)
        return kind

    def run_on(self, thread, count):
        for _ in range(count):
            if not self.syncs or len(self.out) - self.syncs[-1] >= self.period:
                self.sync(thread.address)
            if not self.enabled:
                self.pass_time(self.random.randrange(2000))
                self._ip(pt.PGE, thread.address)
            kind = self._retire(thread)
            self.pass_time(self.random.randrange(8))
            if self._happens("padding", 0.02):
                self.out += pt.PAD * self.random.randint(1, 9)
            if kind == "conditional" and self._happens("overflows", 0.002):
                self._overflow(thread)
            elif self.enabled and self._happens("interrupts", 0.004):
                self._ip(pt.FUP, thread.address)
                thread.address = self.random.choice(thread.program.entries)
                self._ip(pt.TIP, thread.address)

    def run(self, thread, count):
        """Runs that many instructions, and then takes the thread off the processor."""
        self.run_on(thread, count)
        self.interrupt(thread)
        return bytes(self.out)
