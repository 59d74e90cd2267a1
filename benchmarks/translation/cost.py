"""Measure what hicupy adds to a build: the time and memory of translating, and a plain file's overhead."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

HEADERS = ("assert", "math", "stdint", "stdio", "stdlib", "string", "sys/time", "time", "unistd")

# 50 lines, so 20 of them make a file of 1,000 lines.
FUNCTION = """\
static float weight_{k}(float x)
{{
    return x > 0 ? sqrtf(x) + {k} : expf(x);
}}

float *product_{k}(int n, const float *a, const float *b)
{{
    float *c = malloc(sizeof(float) * n * n);
    if (c == NULL) {{
        fprintf(stderr, "product {k}: out of memory\\n");
        exit(1);
    }}
    memset(c, 0, sizeof(float) * n * n);
    assert(n % 16 == 0);
#pragma hicuda shape a[n][n]
#pragma hicuda shape b[n][n]
#pragma hicuda shape c[n][n]
#pragma hicuda global alloc a[*][*] b[*][*] copyin
#pragma hicuda global alloc c[*][*]
#pragma hicuda kernel tiled_{k} tblock(n / 16, n / 16) thread(16, 16)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) {{
#pragma hicuda loop_partition over_tblock over_thread
        for (int j = 0; j < n; j++) {{
            float sum = 0;
            for (int kk = 0; kk < n; kk += 16) {{
#pragma hicuda shared alloc a[i][kk:kk+15] copyin
#pragma hicuda shared alloc b[kk:kk+15][j] copyin
#pragma hicuda barrier
                for (int k = 0; k < 16; k++)
                    sum += a[i * n + kk + k] * b[(kk + k) * n + j];
#pragma hicuda barrier
#pragma hicuda shared remove a b
            }}
            c[i * n + j] = weight_{k}(sum);
        }}
    }}
#pragma hicuda kernel_end
#pragma hicuda global copyout c[*][*]
#pragma hicuda global free a b c
    double trace = 0;
    for (int i = 0; i < n; i++) {{
        if (isnan(c[i * n + i]))
            printf("product {k}: row %d is not a number\\n", i);
        trace += c[i * n + i];
    }}
    printf("product {k}: trace %g\\n", trace);
    return c;
}}

"""


def program(functions: int, kernels: int) -> str:
    """The functions beyond the number of kernels have their directives commented out."""
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS)
    plain = FUNCTION.replace("#pragma hicuda", "//")
    return includes + "".join((FUNCTION if k < kernels else plain).format(k=k) for k in range(functions))


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds on the clock, and the peak megabytes of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    sizes = {"few.c": (20, 2), "small.c": (20, 20), "large.c": (200, 200), "plain.c": (20, 0)}
    files = {file: program(*size) for file, size in sizes.items()}
    commands = {
        "translate, 2 kernels": ["hicupy", "translate", "few.c", "-o", "few"],
        "translate, 20 kernels": ["hicupy", "translate", "small.c", "-o", "small"],
        "translate, 200 kernels": ["hicupy", "translate", "large.c", "-o", "large"],
        "hicupy-cc -c, no directive": ["hicupy-cc", "-c", "plain.c"],
        "cc -c, no directive": ["cc", "-c", "plain.c"],
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in files.items():
            (folder / file).write_text(text)
        # The commands take turns, and the first round only warms the caches.
        runs = [[measure(command, folder) for command in commands.values()] for _ in range(1 + rounds)][1:]
    print(f"Median of {rounds} rounds. Spread is (max - min) / median.")
    print(f"{'':28}{'lines':>7}{'seconds':>9}{'spread':>8}{'MB':>6}")
    medians = []
    for (title, command), results in zip(commands.items(), zip(*runs, strict=True), strict=True):
        seconds = [result[0] for result in results]
        medians.append(median := statistics.median(seconds))
        lines, peak = files[command[2]].count("\n"), max(result[1] for result in results)
        print(f"{title:28}{lines:7}{median:9.3f}{(max(seconds) - min(seconds)) / median:8.0%}{peak:6.0f}")
    print(f"200 kernels take {medians[2] / medians[1]:.1f} times as long as 20.")
    print(f"A file with no directive takes {medians[3] - medians[4]:.3f} s more than under cc.")


if __name__ == "__main__":
    main()
