"""Images and samplers. programs/images.py has the rules of the OpenCL specification."""

import re

import pytest
from support import gpu

pytestmark = gpu.needs_driver
# The least cases of each part. OpenCL 1.2 requires 11 formats, and a kind of image has 16 samplers.
PARTS = {"reading_formats": 11, "writing_formats": 11, "kinds": 6, "samplers": 3 * 16 + 1,
         "array_samplers": 2 * 16, "transfers": 6, "extensions": 2}


def check(output, parts):
    counts = {part: int(count) for part, count in re.findall(r"^(\w+) (\d+)$", output, re.M)}
    assert all(counts[part] >= PARTS[part] for part in parts)


@pytest.mark.parametrize("device", gpu.DEVICES)
def test_images_are_as_specified_and_replay(device):
    check(gpu.gpu("--device", device, "-o", "run.tw", *gpu.python("images.py", *PARTS)).out, PARTS)
    launches = gpu.launches("run.tw")
    assert len(launches) > 300 and not any(launch["differs"] for launch in launches)
    gpu.audit("run.tw")


def test_pocl_reads_the_specification_alike():
    # PoCL 3.1 differs from it in the other parts, as in the border's alpha.
    parts = ["kinds", "samplers"]
    check(gpu.pocl(*gpu.python("images.py", *parts)).out, parts)


@pytest.mark.parametrize("device", ["tgllp", "acm-g10"])
def test_images_of_many_tiles(device):
    assert gpu.gpu("--device", device, *gpu.python("images.py", "tiles")).out == "tiles 15\n"
