"""Captures of programs/walked.cl, and what its source says that they must hold."""

import functools
import struct

from . import gpu, tools

SOURCE = tools.TESTS / "programs" / "walked.cl"
KERNELS = ["parting", "mirror", "spoiled", "strided", "churn"]
ROUNDS = 900
WORD = 0xFFFFFFFF


def line(mark):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if text.endswith(f"// {mark}"))


def capture(path, *kernels, device="tgllp", source=SOURCE, values=gpu.INPUT, **sizes):
    gpu.gpu("-g", "--device", device, "-o", path, "--",
            *gpu.command(source, *kernels, data=struct.pack(f"{len(values)}I", *values), **sizes))
    return path


class Capture:
    def __init__(self, path, device):
        self.path, self.device = path, device
        self.launches = {each["kernel"]: each for each in tools.info(path)["launches"]}

    def address(self, kernel, name):
        return next(int(each["addr"], 16) for each in self.launches[kernel]["buffers"]
                    if each["name"] == name)

    def at(self, kernel, item):
        """The words that open the thread of a work-item."""
        return [self.path, "--launch", self.launches[kernel]["number"], "--work-item", item]


def additions(value):
    """How often `parting` adds for that input."""
    return (value >> 8 & 7) + 1 if value & 1 else 0


@functools.cache
def churned(group):
    """What the group's tile holds in each round of `churn`."""
    rounds = [gpu.INPUT[group * gpu.GROUP:][:gpu.GROUP]]
    for _ in range(ROUNDS):
        tile = rounds[-1]
        rounds.append([(value * 1664525 + tile[(own + value) % gpu.GROUP]) & WORD
                       for own, value in enumerate(tile)])
    return rounds
