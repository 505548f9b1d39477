"""Shows that the simulator can fail: puts bugs into a copy of the core, one at a time."""
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "build/mutants"
# What goes wrong, in which file, and the text that is replaced.
BUGS = [
    ("demotes one attempt early", "retry.cpp", "history.spent >= policy", "history.spent + 1 >= policy"),
    ("tries once too often", "retry.cpp", "history.spent >= policy", "history.spent > policy"),
    (
        "lets a key's next event overtake",
        "lanes.cpp",
        "key.empty() && is_ordered()",
        "key.size() < 2 && is_ordered()",
    ),
    (
        "settles a key's later event of a batch first",
        "judge.cpp",
        "!result.started || Lanes::is_overtaken(*entry)",
        "!result.started",
    ),
    ("charges all of a batch", "judge.cpp", "if (trouble.suspects > 1) {", "if (trouble.suspects > 99) {"),
    ("drops an output", "judge.cpp", "if (!output.empty())", "if (!output.empty() && !entry.history)"),
    ("forgets a dead worker's claims", "judge.cpp", "if (!report.closed) return;", "if (slot < 99) return;"),
    (
        "keeps a dead node's claims",
        "seats.cpp",
        "return roster.has_ended(seat.session);",
        "return seat.slots == 0;",
    ),
    ("lets one too many under a limit", "budget.cpp", "running_ >= spec_", "running_ > spec_"),
    (
        "does not count inherited attempts",
        "admission.cpp",
        "budget.inherit();",
        "budget.inherit();\n    grant.shares.clear();\n    budget.end({}, {}, {});\n    continue;",
    ),
    (
        "lets retention take open events",
        "progress.hpp",
        "open.empty() ? cursor + 1 : open[0].first",
        "cursor + 1",
    ),
    (
        "waits thirty times the backoff",
        "retry.cpp",
        "now + backoff_after(policy",
        "now + 30 * backoff_after(policy",
    ),
]


def build() -> None:
    subprocess.run(
        ["cmake", "--build", COPY / "build", "--target", "spillway-simulator"],
        check=True,
        stdout=subprocess.DEVNULL,
    )


def main() -> int:
    for part in ("runtime", "actors", "tools", "tests", "configs"):
        shutil.copytree(ROOT / part, COPY / part, dirs_exist_ok=True, copy_function=shutil.copy)
    shutil.copy(ROOT / "CMakeLists.txt", COPY)
    subprocess.run(
        [
            "cmake",
            "-S",
            COPY,
            "-B",
            COPY / "build",
            "-G",
            "Ninja",
            "-DCMAKE_CXX_FLAGS_RELEASE=-O0",
            "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        ],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    missed = 0
    for what, name, before, after in BUGS:
        file = COPY / "runtime/core" / name
        source = file.read_text()
        assert source.count(before) == 1, f"{name} has changed; say anew how it {what}"
        file.write_text(source.replace(before, after))
        build()
        with subprocess.Popen(
            [COPY / "build/bin/spillway-simulator", "0", "1000"], text=True, stdout=subprocess.PIPE
        ) as simulator:
            assert simulator.stdout
            verdict = simulator.stdout.readline().strip()
            simulator.kill()
        missed += "replay" not in verdict
        print(f"{what}: {verdict}", flush=True)
        file.write_text(source)
    return missed


if __name__ == "__main__":
    sys.exit(main())
