import os
import subprocess
import sys

import pytest

from crawler.runtime.machine import cpu_count

VISIBLE = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, VISIBLE),
        ({"cpu.max": "99900000 100000\n"}, VISIBLE),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, VISIBLE),
        ({}, VISIBLE),
    ],
)
def test_a_containers_quota_limits_the_number_of_processors(tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu_count(tmp_path) == expected


def test_a_low_soft_limit_on_open_files_is_raised_to_the_hard_one():
    code = (
        "import resource; from crawler.runtime.machine import fit_to_open_files;"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1024));"
        "print(fit_to_open_files(1000), resource.getrlimit(resource.RLIMIT_NOFILE)[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"352", b"1024"]
