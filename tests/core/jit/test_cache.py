import subprocess
import sys

KERNEL = """
from priora.jit.compiler import kernel
from priora_sample import helpers

@kernel
def answer():
    return helpers.doubled()

print(answer(), sum(answer.stats.cache_hits.values()))
"""
HELPERS = """
from priora.jit.compiler import subroutine
from priora_sample.constants import NUMBER

@subroutine
def doubled():
    return 2 * NUMBER
"""


def test_a_kernel_is_cached_until_anything_that_it_is_compiled_from_changes(tmp_path):
    (package := tmp_path / "priora_sample").mkdir()
    (package / "kernel.py").write_text(KERNEL)
    (package / "helpers.py").write_text(HELPERS)

    def answer_and_cache_hits(number):
        (package / "constants.py").write_text(f"NUMBER = {number}")
        command = [sys.executable, "-B", "-c", "import priora_sample.kernel"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert [answer_and_cache_hits(number) for number in (1, 1, 2)] == [["2", "0"], ["2", "1"], ["4", "0"]]
