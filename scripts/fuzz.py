"""Runs libFuzzer on the targets of tests/fuzz, and reports how far each got."""

import argparse
import hashlib
import math
import os
import re
import string
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

BUILD = Path("build-fuzz")
CORPUS = Path("tests/fuzz/corpus")
FOUND_MARK = "# Found by fuzzing. `scripts/fuzz --save` replaces all that follows.\n"
FOUND_MAX_BYTES = 20_000
PROGRESS = re.compile(r"^#(\d+).*? cov: (\d+)", re.MULTILINE)
RESTART_SECONDS = 5  # to read the corpus again
UNESCAPED = " " + string.punctuation.replace("%", "").replace("#", "")


def build() -> None:
    sanitizers = "-DKFANIN_SANITIZE=address,undefined,fuzzer-no-link"
    options = ["-GNinja", "-DCMAKE_C_COMPILER=clang", "-DKFANIN_TESTS=ON", sanitizers]
    subprocess.run(["cmake", "-B", BUILD, *options], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", BUILD, "--target", "fuzzer"], check=True)


def unpack(lines: str, directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    for line in lines.splitlines():
        if not line.startswith("#"):
            data = unquote_to_bytes(line)
            (directory / hashlib.sha1(data).hexdigest()).write_bytes(data)
    return directory


def run_fuzzer(target: str, log: Path, *arguments: str | Path) -> tuple[bool, float]:
    """Whether it ended cleanly, and its CPU seconds. A fuzzed ${NAME} finds no variable."""
    environment = {"KFANIN_FUZZ": target, "PATH": os.defpath, "UBSAN_OPTIONS": "print_stacktrace=1"}
    command = [BUILD / "tests/fuzz/fuzzer", f"-artifact_prefix={BUILD}/{target}-", *arguments]
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    return status == 0, usage.ru_utime + usage.ru_stime


def fuzz(target: str, seconds: int) -> bool:
    inputs = unpack((CORPUS / f"{target}.txt").read_text(), BUILD / "corpus" / target)
    log = BUILD / f"{target}.log"
    is_clean, cpu_seconds, executions, edges = True, 0.0, 0, 0
    # libFuzzer's limit is on the clock, of which a busy machine gives it only a part.
    while is_clean and cpu_seconds < seconds:
        limit = f"-max_total_time={math.ceil(seconds - cpu_seconds) + RESTART_SECONDS}"
        is_clean, spent = run_fuzzer(target, log, limit, "-max_len=4096", "-timeout=120", inputs)
        cpu_seconds += spent
        if progress := PROGRESS.findall(log.read_text(errors="replace")):
            executions += int(progress[-1][0])
            edges = int(progress[-1][1])
    outcome = "clean" if is_clean else f"FAILED, see {log}"
    print(
        f"{target}: {outcome}; {executions} executions, {cpu_seconds:.0f} CPU s, {edges} edges",
        flush=True,
    )
    return is_clean


def save(target: str) -> None:
    """Keeps the smallest inputs that reach an edge which the seeds don't."""
    path = CORPUS / f"{target}.txt"
    seeds = path.read_text().split(FOUND_MARK)[0]
    with tempfile.TemporaryDirectory() as directory:
        kept = unpack(seeds, Path(directory))
        known = set(kept.iterdir())
        log, grown = BUILD / f"{target}-merge.log", BUILD / "corpus" / target
        is_clean, _ = run_fuzzer(target, log, "-merge=1", "-use_counters=0", kept, grown)
        if not is_clean:
            sys.exit(f"see {log}")
        lines = [quote(file.read_bytes(), UNESCAPED) for file in set(kept.iterdir()) - known]
    found = ""
    for line in sorted(lines, key=lambda line: (len(line), line)):
        if len(found) + len(line) < FOUND_MAX_BYTES:
            found += line + "\n"
    path.write_text(seeds + FOUND_MARK + found)


def main() -> None:
    known = sorted(path.stem for path in CORPUS.glob("*.txt"))
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", default=known, help=f"of {', '.join(known)}")
    parser.add_argument("--seconds", type=int, default=600, help="of CPU, each (%(default)s)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at a time")
    parser.add_argument("--save", action="store_true", help="only update the committed corpus")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(known):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    build()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        if arguments.save:
            list(pool.map(save, arguments.targets))
        elif not all(list(pool.map(lambda name: fuzz(name, arguments.seconds), arguments.targets))):
            sys.exit(1)


if __name__ == "__main__":
    main()
