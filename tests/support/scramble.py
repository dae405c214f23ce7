"""Random x86-64 code that leans on what the translator must take care with: r10 and r11, operands
relative to RIP, and flags that outlive a branch."""

REGISTERS = ["rax", "rcx", "rdx", "rbx", "rsi", "rdi", "r8", "r9"] + ["r10", "r11"] * 4
CONDITIONS = ["z", "nz", "c", "nc", "s", "o", "l", "ge", "p", "a"]
FUNCTIONS = 12


def part(register, suffix):
    if register[1].isdigit():
        return register + suffix
    return {"d": "e" + register[1:], "w": register[1:],
            "b": register[1] + "l" if register[2] == "x" else register[1:] + "l"}[suffix]


def plain(random, has_avx2):
    """Every flag that one of these changes is defined, or the same in each run."""
    a, b, c = (random.choice(REGISTERS) for _ in range(3))
    place = f"[rip + table + {random.randrange(200)}]"
    choices = [
        f"{random.choice(['add', 'adc', 'sbb', 'xor', 'cmp', 'xchg', 'xadd'])} {a}, {b}",
        f"adc {a}, {place}", f"mov {part(a, 'b')}, {place}", f"mov ah, {place}",
        f"lea {a}, {place}",
        f"add {part(a, 'w')}, {part(b, 'w')}", f"lea {a}, [{b} + {c} * 4 + 9]", f"bswap {a}",
        f"mov {part(a, 'd')}, {random.getrandbits(31)}", f"push {a}; pop {b}", f"inc {a}",
        f"set{random.choice(CONDITIONS)} {part(a, 'b')}", f"cmp dword ptr {place}, 77",
        f"cmov{random.choice(CONDITIONS)} {a}, {place}", f"push qword ptr {place}; pop {a}",
        f"movq xmm1, {a}; paddq xmm0, xmm1; movq {b}, xmm0", f"movups xmm1, {place}", "cmc",
        f"lea {a}, [rip + table]; movzx {part(b, 'd')}, {part(c, 'b')}; add {c}, [{a} + {b}]"
        if a != b else "endbr64", f"nop dword ptr [{a} + {b}]", f"lahf; adc {a}, rax",
        "mov eax, 110; syscall; mov eax, 0; sub r11, rcx"]
    if has_avx2:
        choices += [f"shlx {a}, {b}, {c}", f"rorx {a}, {place}, 7", f"mulx {a}, {b}, {place}",
                    f"vpaddq ymm2, ymm2, {place}; vextracti128 xmm1, ymm2, 1; vmovq {a}, xmm1"]
    return random.choice(choices)


def branch(random, label, callee):
    """One that goes on at `label`, or at once."""
    a, b = random.sample(["rax", "r10", "r11", "r9"], 2)
    choices = [f"j{random.choice(CONDITIONS)} {label}"] * 6 + [
        f"jmp {label}", f"lea {a}, [rip + {label}]; jmp {a}", f"movzx ecx, cl; loop {label}",
        f"movzx ecx, r10b; jrcxz {label}", f"call {label}_; {label}_: pop {a}"]
    if callee:
        choices += [f"call {callee}", f"lea {a}, [rip + {callee}]; call {a}",
                    f"call [rip + {callee}_pointer]", f"push {a}; call {callee}_popping",
                    f"lea {a}, [rip + {callee}_pointer - 8]; mov {b}, 1; call [{a} + {b} * 8]"] * 2
    return random.choice(choices)


def source(random, has_avx2):
    """`uint64_t scramble(uint64_t seed)`, which gives the same for the same seed at one address."""
    lines = [".intel_syntax noprefix", ".globl scramble, scramble_end", "scramble: push rbx",
             *(f"mov {register}, rdi" for register in REGISTERS), "pxor xmm0, xmm0",
             "vpxor ymm2, ymm2, ymm2" * has_avx2, "add rdi, 5", "call f0",
             *(f"lea rax, [rax + {register} * 2]; rol rax, 9" for register in REGISTERS),
             "pop rbx; ret"]
    for number in range(FUNCTIONS):
        lines.append(f"f{number}_popping: call f{number}; ret 8\nf{number}:")
        for step in range(9):
            later = random.randrange(number + 1, FUNCTIONS + 3)
            lines += [plain(random, has_avx2) for _ in range(random.randrange(4))]
            lines += [branch(random, f"l{number}_{step}", later < FUNCTIONS and f"f{later}"),
                      plain(random, has_avx2), f"l{number}_{step}:"]
        lines.append("ret")
    lines += ["scramble_end: .data; table:",
              *(f".quad {random.getrandbits(63)}" for _ in range(40)),
              *(f"f{number}_pointer: .quad f{number}" for number in range(FUNCTIONS)),
              '.section .note.GNU-stack, ""']
    return "\n".join(lines) + "\n"
