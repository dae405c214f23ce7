"""Stacks in traces that are cut anywhere, have gaps or a kernel, or have several threads."""

import pytest

from support import pt, tools


def build(**functions):
    """An ELF image whose unwind tables bound the functions. Returns its labels."""
    return tools.assemble("\n".join(f"{name}: .cfi_startproc; {body}; .cfi_endproc"
                                    for name, body in functions.items()))[1]


def stacks(*packets):
    """By the label of each instruction that ran, those at which its callers go on."""
    labels = {address: name for name, address in tools.symbols("code.elf").items()}
    words = [tools.write("trace.pt", b"".join(packets)), "--image", "code.elf"]
    count, found = tools.info(*words)["instructions"], []
    for each in tools.replay_records(words, *(f"goto {at + 1}\nbt" for at in range(count))):
        if each["type"] == "stop":
            found.append([])
        elif each["type"] == "frame":
            found[-1].append(labels.get(int(each["addr"], 16)) if each["addr"] else each["kind"])
    return {frames[0]: frames[1:] for frames in found if frames[0]}


def cut(address, apart):
    """A sync point there, in the same segment or the next."""
    return pt.PAD * 20000 * apart + pt.sync(address)


@pytest.mark.parametrize("apart", [False, True])
def test_a_longjmp_or_retpoline_that_a_sync_point_cuts(apart):
    at = build(main="call f; back: syscall", f="call g; left: nop; landing: call thunk; on: ret",
               g="call leap; nop", leap="mov rsp, r8; late: jmp rdx",
               thunk="call set; pause; set: mov [rsp], rax; turn: ret", target="ret")
    found = stacks(pt.sync(at["main"]), cut(at["late"], apart), pt.ip(pt.TIP, at["landing"]),
                   cut(at["turn"], apart), pt.ip(pt.TIP, at["target"]), pt.ip(pt.TIP, at["on"]),
                   pt.ip(pt.TIP, at["back"]), pt.ip(pt.PGD))
    assert found["late"] == [None, "left", "back"] and found["landing"] == ["back"]
    assert found["target"] == ["on", "back"] and found["back"] == []


def test_a_return_to_the_entry_of_a_function_is_a_tail_call():
    at = build(main="call f; back: syscall", f="call stub; on: ret", target="ret",
               stub="mov [rsp], rax; mov eax, [rsp + 4]; ret 12")
    found = stacks(pt.sync(at["main"]), *(pt.ip(pt.TIP, at[to]) for to in ("target", "on", "back")),
                   pt.ip(pt.PGD))
    assert found["target"] == ["on", "back"] and found["on"] == ["back"]


def test_a_trace_that_starts_deep_inside_calls():
    at = build(main="call f; back: syscall", f="call g; landing: ret",
               g="call h; in_g: call leap; nop",
               h="nop; inside: ret", leap="mov rsp, r8; jmp rdx")
    found = stacks(pt.sync(at["inside"]), pt.ip(pt.TIP, at["in_g"]), pt.ip(pt.TIP, at["landing"]),
                   pt.ip(pt.TIP, at["back"]), pt.ip(pt.PGD))
    assert found["inside"] == ["in_g", "landing", "back"] and found["landing"] == ["back"]


GAPPED = dict(main="call f; back: syscall", f="jz main; in_f: call g; after_g: ret",
              g="jz main; in_g: call h; after_h: ret", h="nop; in_h: ret",
              other="jz main; end: syscall")


def test_after_a_gap():
    at = build(**GAPPED)
    start = pt.sync(at["main"]) + pt.tnt("N") + pt.OVF
    returns = [pt.ip(pt.TIP, at[name]) for name in ("after_h", "after_g", "back")] + [pt.ip(pt.PGD)]
    # Deeper: the calls that were lost are learnt from their returns.
    found = stacks(start, pt.ip(pt.FUP, at["in_h"]), *returns)
    assert found["in_h"] == ["after_h", "after_g", "back"] and found["back"] == []
    # In the same function, and in a caller.
    assert stacks(start, pt.ip(pt.FUP, at["after_g"]), *returns[2:])["after_g"] == ["back"]
    assert stacks(start, pt.ip(pt.FUP, at["back"]), returns[3])["back"] == []
    # Somewhere that never returns: the older frames are a guess, and are marked so.
    found = stacks(start, pt.ip(pt.FUP, at["end"]), pt.ip(pt.PGD))
    assert found["end"] == ["gap", "in_f", "back"]


def test_through_code_that_is_missing_or_filtered_out():
    at = build(main="call f; back: syscall", f="call rax; after: ret", callback="ret")
    for leave, come in ((pt.TIP, pt.TIP), (pt.PGD, pt.PGE)):
        found = stacks(pt.sync(at["main"]), pt.ip(leave, 0x900000), pt.tnt("T") * (leave == pt.TIP),
                       pt.ip(come, at["callback"]), pt.ip(leave, 0x900010),
                       pt.ip(come, at["after"]),
                       pt.ip(pt.TIP, at["back"]), pt.ip(pt.PGD))
        assert found["callback"][-2:] == ["after", "back"] and "gap" in found["callback"]
        assert found["after"] == ["back"] and found["back"] == []


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_traced_kernel_and_an_aborted_transaction(is_cut):
    at = build(main="call f; back: syscall",
               f="syscall; resumed: nop; struck: call g; fallback: ret",
               g="nop; doomed: ret", entry="call work; leave_kernel: sysretq", work="ret",
               vector="iretq")
    found = stacks(pt.sync(at["main"]), pt.ip(pt.TIP, at["entry"]), pt.tnt("T"),
                   cut(at["leave_kernel"], True) * is_cut,
                   pt.ip(pt.TIP, at["resumed"]), pt.ip(pt.FUP, at["struck"]),
                   pt.ip(pt.TIP, at["vector"]),
                   pt.ip(pt.TIP, at["struck"]), pt.tsx("abort"), pt.ip(pt.FUP, at["doomed"]),
                   pt.ip(pt.TIP, at["fallback"]), pt.ip(pt.TIP, at["back"]), pt.ip(pt.PGD))
    assert found["work"] == ["leave_kernel", "trap", "resumed", "back"]
    assert found["vector"] == ["trap", "struck", "back"]
    assert found["resumed"] == found["struck"] == found["fallback"] == ["back"]


def test_switching_threads_lands_at_the_same_time(behaviours):
    tools.run("record", "-o", "run.tw", "--", behaviours, "threads", status=set(range(100)))
    rows = tools.records("run.tw", "--timestamps", kinds=("insn",))
    first, second = ([row for row in rows if row["thread"] == id] for id in (1, 2))
    for source, target in ((first, second), (second, first)):
        for row in source[::len(source) // 40] + source[-1:]:
            stop = tools.replay_records(["run.tw", "--from", f"t{row['thread']}:{row['pos']}"],
                                        f"thread {target[0]['thread']}")[-2]
            earlier = [each["pos"] for each in target if each["time_ns"] <= row["time_ns"]]
            assert (stop["thread"], stop["pos"]) == (target[0]["thread"], max(earlier, default=1))
    out = tools.replay(["run.tw"], "break start_thread", "continue").out
    assert "Another thread comes to start_thread at t2:" in out
    assert len(tools.run("find", "run.tw", "start_thread").out.splitlines()) == len(
        tools.info("run.tw")["threads"]) - 1


def test_an_exec_starts_a_new_stack_and_a_child_has_its_parents(behaviours):
    tools.run("record", "-o", "run.tw", "--", behaviours, "processes", status=set(range(100)))
    starts = tools.records("run.tw", "_start", command="find", kinds=("visit",))
    assert len(starts) > 1 and {each["depth"] for each in starts} == {0}
    frames = tools.records("run.tw", "t2:1", command="stack", kinds=("frame",))
    assert "processes" in [each["function"] for each in frames]
