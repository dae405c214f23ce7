"""Work in parallel gives what one thread does. scripts/test-threads adds ThreadSanitizer."""

import pytest
import test_tarmac

from support import arm, etm, gpu, profiles, tools, walked

JOBS = (1, 4)


def same_with_any_jobs(*words, **options):
    first, second = (tools.run(*words, "--jobs", jobs, "--no-cache", **options).stdout
                     for jobs in JOBS)
    assert first == second and first


def check_cursors(*words):
    """The second time the index is cached, so the threads are the first to load images."""
    for _ in range(2):
        hashes = tools.call(tools.BUILD / "tests" / "many-cursors", *words).out.split()
        assert len(hashes) == 5 and len(set(hashes)) == 1


@pytest.fixture
def long_run(sample):
    """Workers take a mebibyte at a time."""
    run = sample(count=60000, features=("timing",))
    tools.write("trace.pt", run.trace * (1 + (5 << 20) // len(run.trace)))
    return run


def test_decoding_and_counting(long_run):
    for words in ["info"], ["profile"], ["export", "--format", "callgrind", "-o", "-"]:
        same_with_any_jobs(*words, *long_run.words)
    check_cursors("trace.pt", long_run.code, long_run.BASE)


def test_a_recording_with_threads(behaviours, costs, costs_trace):
    tools.run("record", "-q", "-o", "run.tw", "--", behaviours, "threads")
    check_cursors("run.tw")
    check_cursors(costs_trace)
    for words in ["calls"], ["cover"], ["annotate", "--source"], ["diff", costs_trace]:
        same_with_any_jobs(*words, costs_trace)


def test_samples(costs):
    samples = profiles.Samples("cycles")
    samples.map(costs)
    for address in range(200):
        samples.add(profiles.BASE + 0x9000 + address, count=1500)
    same_with_any_jobs("profile", samples.save("perf.data"))


def test_arm():
    check_cursors(*test_tarmac.Run(1, 30000).words)
    steps = etm.whole(arm.random_run(2, 30000)[1])
    same_with_any_jobs("list", "--addresses", etm.snapshot([etm.encode(steps)]))


@gpu.needs_driver
def test_a_gpu_capture():
    walked.capture("gpu.tw", "mirror", "churn", items=256)
    check_cursors("gpu.tw")
    same_with_any_jobs("profile", "gpu.tw")
    assert not any(each["differs"] for each in gpu.launches("--jobs", 4, "gpu.tw"))
