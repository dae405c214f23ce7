"""The fuzz targets, without a fuzzer: on their seeds, and on each input that showed a fault."""

import os

import pytest
from fuzz import seeds
from support import tools

PROGRAM = tools.BUILD / "tests" / "fuzz" / "fuzz"
TARGETS = [name[len("seed_"):] for name in vars(seeds) if name.startswith("seed_")]
INPUTS = tools.TESTS / "fuzz" / "inputs"


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    with tools.working_in(tmp_path_factory.mktemp("fuzz")) as folder:
        seeds.make_traces(folder / "traces")
    return folder / "traces"


def outcomes(target, paths, traces):
    """For each input, "accepted" or the reason why not."""
    done = tools.call(PROGRAM, *paths, env={**os.environ, "TW_FUZZ_TARGET": target,
                                            "TW_FUZZ_TRACES": traces})
    return [done.err.split(f"{path}: ")[1].split("\n")[0] for path in paths]


def test_each_target_has_seeds():
    assert sorted(tools.call(PROGRAM).out.split()) == sorted(TARGETS)


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_get_past_the_parser(target, traces, tmp_path):
    """A fuzzer whose seeds are all refused at the door would still run, and find nothing."""
    assert set(outcomes(target, seeds.make(target, tmp_path), traces)) == {"accepted"}


@pytest.mark.parametrize("path", sorted(INPUTS.glob("*/*")), ids=lambda path: path.name)
def test_input_that_showed_a_fault(path, traces):
    """It must end in order. Most of these fail only under ASan and UBSan."""
    (outcome,) = outcomes(path.parent.name, [path], traces)
    assert outcome and "out of memory" not in outcome
