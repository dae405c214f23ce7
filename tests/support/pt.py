"""Intel PT packets, from the SDM's volume 3."""

PSB = b"\x02\x82" * 8
PSBEND = b"\x02\x23"
OVF = b"\x02\xf3"
STOP = b"\x02\x83"
PAD = b"\0"
TIP, PGE, PGD, FUP = 0x0D, 0x11, 0x01, 0x1D
IP_BYTES = {0: 0, 1: 2, 2: 4, 3: 6, 4: 6, 6: 8}


def little(value, size):
    return (value & (1 << 8 * size) - 1).to_bytes(size, "little")


def ip(opcode, address=None, form=3):
    form = 0 if address is None else form
    return bytes([opcode | form << 5]) + little(address or 0, IP_BYTES[form])


def tnt(outcomes, long=False):
    """`outcomes` is text such as "TNT", the oldest first."""
    bits = int("1" + outcomes.replace("T", "1").replace("N", "0"), 2)
    return b"\x02\xa3" + little(bits, 6) if long or len(outcomes) > 6 else bytes([bits << 1])


def mode(bits, interrupts=False):
    return bytes([0x99, {64: 1, 32: 2, 16: 0}[bits] | interrupts << 2])


def tsx(state):
    return bytes([0x99, 0x20 | {"commit": 0, "begin": 1, "abort": 2}[state]])


def tsc(value):
    return b"\x19" + little(value, 7)


def tma(crystal, fast):
    return b"\x02\x73" + little(crystal, 2) + b"\0" + little(fast, 2)


def mtc(value):
    return bytes([0x59, value & 0xFF])


def cyc(cycles):
    out, cycles = [(cycles & 31) << 3 | (cycles > 31) << 2 | 3], cycles >> 5
    while cycles:
        out.append((cycles & 127) << 1 | (cycles > 127))
        cycles >>= 7
    return bytes(out)


def cbr(ratio):
    return bytes([2, 3, ratio, 0])


def pip(cr3, guest=False):
    return b"\x02\x43" + little(cr3 >> 5 << 1 | guest, 6)


def vmcs(address):
    return b"\x02\xc8" + little(address >> 12, 5)


def ptw(value, size=8, with_ip=False):
    return bytes([2, 0x12 | (size == 8) << 5 | with_ip << 7]) + little(value, size)


def exstop(with_ip=False):
    return bytes([2, 0x62 | with_ip << 7])


def mwait(value):
    return b"\x02\xc2" + little(value, 8)


def pwre(value):
    return b"\x02\x22" + little(value, 2)


def pwrx(value):
    return b"\x02\xa2" + little(value, 5)


def mnt(value):
    return b"\x02\xc3\x88" + little(value, 8)


def cfe(kind, vector=0, with_ip=False):
    return bytes([2, 0x13, kind | with_ip << 7, vector])


def evd(kind, value):
    return bytes([2, 0x53, kind]) + little(value, 8)


def trig(vector, with_ip=False, count=None):
    head = bytes([0xD9, with_ip << 7 | (count is not None) << 6, vector])
    return head if count is None else head + little(count, 2)


def bbp(kind, size=8):
    return bytes([2, 0x63, kind | (size == 4) << 7])


def bip(number, value, size=8):
    return bytes([number << 3 | 4]) + little(value, size)


def bep(with_ip=False):
    return bytes([2, 0x33 | with_ip << 7])


def sync(address=None, bits=64, status=b""):
    """A whole PSB+. Without an address, tracing is off."""
    return PSB + status + mode(bits) + (b"" if address is None else ip(FUP, address)) + PSBEND


def visit(address, status=b""):
    """Enables tracing at `address`, and runs to the next system call."""
    return sync(status=status) + ip(PGE, address) + ip(PGD)
