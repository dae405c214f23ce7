"""Each file in cases/ holds a program, its packets and the listing that the SDM implies.

`code:` is assembled at 0x1000. `packets:` is a list of calls to support/pt.py, in which labels are
addresses. `listing:` has labels for instructions, gap reasons, and events as <kind>; events are
compared only if it names any.
"""

import re

import pytest
from support import pt, tools


def parse(path):
    text = re.sub(r"^#.*\n", "", path.read_text(), flags=re.M)
    parts = re.split(r"^(options|code|packets|listing):", text, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def spell_ip(opcode):
    return lambda *arguments: pt.ip(opcode, *arguments)


def build(case):
    """Returns the words that open its trace, and its labels."""
    image, labels = tools.assemble(case["code"])
    names = {name.lower(): spell_ip(getattr(pt, name)) for name in ("TIP", "PGE", "PGD", "FUP")}
    packets = b"".join(eval(f"[{case['packets']}]", {**vars(pt), **names, **labels}))
    words = [tools.write("trace.pt", packets), "--image", image, *case.get("options", "").split()]
    return words, labels


@pytest.mark.parametrize("path", sorted(tools.TESTS.glob("cases/*.case")), ids=lambda p: p.stem)
def test_case(path):
    case = parse(path)
    words, labels = build(case)
    expected = [labels.get(word, word.strip("<>")) for word in case["listing"].split()]
    assert tools.history(*words, *["--events"] * ("<" in case["listing"])) == expected
    assert tools.info(*words)["instructions"] == sum(isinstance(each, int) for each in expected)
