"""The manual pages and the completions, read by man and by the shells themselves."""

import os
import pathlib
import re
import shlex

import pytest

from support import tools
from support.screen import Screen

COMMANDS = re.findall(r"^  ([a-z]+(?: run| replay)?) ",
                      tools.run("--help").out.split("To begin")[0], re.MULTILINE)
# A line as typed, and the word that Tab must offer and one that it must not.
CASES = [("tracewalk anno", "annotate", "annotation"), ("tracewalk gpu re", "replay", "record"),
         ("tracewalk list --addr", "--addresses", "--device"),
         ("tracewalk decode run.tw --fol", "--fold", "--format"),
         ("tracewalk gpu run --dev", "--device", "--depth"),
         ("tracewalk gpu run --device ac", "acm-g10", "accounts.tw"),
         ("tracewalk info --syntax a", "att", "accounts.tw"),
         ("tracewalk info acc", "accounts.tw", "--addresses"),
         ("tracewalk info --image acc", "accounts.tw", "acm-g10")]


def options_of(text):
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


def test_each_page_has_its_commands_options():
    tools.need("man")
    tools.run("manual", "pages")
    assert len(COMMANDS) > 20 and len(os.listdir("pages")) == len(COMMANDS) + 1
    settings = {**os.environ, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"}
    overview = tools.call("man", "--warnings", "-l", "pages/tracewalk.1", env=settings)
    assert not overview.err and "--addresses" in options_of(tools.run("list", "--help").out)
    for command in COMMANDS:
        name = "tracewalk-" + command.replace(" ", "-")
        page = tools.call("man", "--warnings", "-l", f"pages/{name}.1", env=settings)
        assert not page.err and f"{name}(1)" in overview.out
        assert options_of(page.out) == options_of(tools.run(*command.split(), "--help").out)


@pytest.mark.parametrize("line, wanted, unwanted", CASES)
def test_fish(line, wanted, unwanted):
    tools.need("fish")
    tools.write("accounts.tw", "")
    tools.run("completion", "fish", "-o", "script")
    done = tools.call("fish", "--no-config", "-c",
                      f"source script; complete -C {shlex.quote(line)}")
    offered = [each.split("\t")[0] for each in done.out.splitlines()]
    assert wanted in offered and unwanted not in offered and not done.err


@pytest.mark.parametrize("shell, start", [
    ("bash", "bash --norc"), ("zsh", "zsh -f")])
def test_at_a_terminal(shell, start):
    tools.need(shell)
    tools.write("accounts.tw", "")
    tools.run("completion", shell, "-o", "_tracewalk")
    setting = ("source _tracewalk" if shell == "bash" else
               "fpath+=($PWD); autoload compinit; compinit -u -D")
    with Screen("--version", before=f"{start};", size=(120, 30)) as screen:
        screen.enter(f"{setting}; PS1='ready: '").wait("^ready:")
        for line, wanted, _ in CASES:
            screen.type(line).press("Tab").wait(
                "^ready: " + re.escape(line.rsplit(" ", 1)[0]) + f" {wanted}")
            screen.press("C-u")


def test_every_offered_value_is_taken():
    script = tools.run("completion", "fish").out
    offers = re.findall(r'in "([^"]+)" \w*\' -l (\S+) -x -a \'([^\']+)\'', script)
    assert len({option for _, option, _ in offers}) >= 7
    pathlib.Path("run.tw").write_bytes((tools.TESTS / "recordings" / "version-1.tw").read_bytes())
    for command, option, words in {offer[1:]: offer for offer in offers}.values():
        operands = ["absent-program"] if command in ("record", "gpu run") else ["run.tw"]

        def complaint(word):
            return tools.run(*command.split(), f"--{option}", word, "-o", "out", *operands,
                             status=set(range(128))).err

        assert "bogus" in complaint("bogus"), (command, option)
        for word in words.split():
            assert f"'{word}'" not in complaint(word), (command, option)
