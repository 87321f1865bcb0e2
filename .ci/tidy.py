"""Runs clang-tidy on every C++ source, or on those named. Call it from the checkout's root.

Much of clang-tidy's time goes to parsing the headers of libraries, which are the same for each
file. So files are concatenated into batches. Those that clash with an earlier one move to another
batch.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_flags import Flags, flags_by_source

MAX_BATCH = 24
TIDY = ["clang-tidy", "--quiet", "--config-file=.clang-tidy"]
# No cc rule of this workspace compiles these, so they borrow the flags of a user of the public API.
OUTSIDERS = (".ci/consumer/", "testing/misuse/")
MODEL_USER = "/docs/samples.cc"  # Generated, so its folder varies.
# No compiler rejects this misuse, so clang-tidy must. That also shows that this check can fail.
CANARY = "testing/misuse/use_after_move.cc"
CANARY_FINDING = rf"{CANARY}:\d+:\d+: error: .*\[bugprone-use-after-move"
COMPILE_ERROR = r"^(\S+):\d+:\d+: error: .*\[clang-diagnostic-error"
UNBATCHABLE = r'^(#define|#undef|#pragma|int main\(|extern "C" int LLVMFuzzer)'


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def must_stand_alone(source: str) -> bool:
    """Whether other files could hide a finding in this one, be changed by it, or are sure to clash."""
    text = Path(source).read_text(encoding="utf-8")
    used_names = re.findall(r"^ *using [\w:]*::(\w+);", text, re.MULTILINE)
    has_unused = any(len(re.findall(rf"\b{name}\b", text)) == 1 for name in used_names)
    return has_unused or re.search(UNBATCHABLE, text, re.MULTILINE) is not None


class Checker:
    def __init__(self, flags: dict[str, Flags]) -> None:
        self._flags = flags

    def batches(self, sources: list[str]) -> list[list[str]]:
        groups = defaultdict(list)
        for source in sources:
            alone = source if must_stand_alone(source) else ""
            is_test = source.endswith("_test.cc")
            groups[self._flags[source].options, is_test, alone].append(source)
        return [
            group[start : start + MAX_BATCH]
            for group in groups.values()
            for start in range(0, len(group), MAX_BATCH)
        ]

    def check(self, batch: list[str]) -> str:
        """Returns the findings."""
        text = ""
        origins = []  # Of each line of the text.
        for source in batch:
            lines = [f'#line 1 "{source}"', *Path(source).read_text(encoding="utf-8").split("\n")]
            text += "\n".join(lines) + "\n"
            origins += [f"{source}:{number}" for number in range(len(lines))]
        with tempfile.NamedTemporaryFile("w", suffix=".cc", encoding="utf-8") as merged:
            merged.write(text)
            merged.flush()
            result = run([*TIDY, merged.name, "--", *self._arguments(batch)])
        if result.returncode == 0:
            return ""
        place = re.escape(merged.name) + r":(\d+)"
        findings = re.sub(place, lambda found: origins[int(found[1]) - 1], result.stdout)
        if len(batch) > 1 and (blamed := re.findall(COMPILE_ERROR, findings, re.MULTILINE)):
            moved = [source for source in batch[1:] if source in blamed] or batch[len(batch) // 2 :]
            return self.check([each for each in batch if each not in moved]) + self.check(moved)
        return findings or f"clang-tidy died on {batch}\n"

    def _arguments(self, batch: list[str]) -> list[str]:
        folders = dict.fromkeys(each for source in batch for each in self._flags[source].folders)
        # The builds check the compiler's warnings, and files would shadow each other's names.
        return [*self._flags[batch[0]].options, *folders, "-w", "-ferror-limit=0"]


def main() -> int:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cc"]
    sources = sys.argv[1:] or subprocess.check_output(listing, text=True).splitlines()
    flags = flags_by_source()
    borrowed = next(flags[source] for source in flags if source.endswith(MODEL_USER))
    flags.update({each: borrowed for each in [*sources, CANARY] if each.startswith(OUTSIDERS)})
    if orphans := [source for source in sources if source not in flags]:
        print("no target compiles", *orphans)
        return 1

    checker = Checker(flags)
    batches = checker.batches([source for source in sources if source != CANARY])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports = pool.map(checker.check, sorted(batches, key=len, reverse=True))
        canary = pool.submit(checker.check, [CANARY])
    findings = "".join(reports)
    if not re.search(CANARY_FINDING, canary.result()):
        findings += f"clang-tidy missed the misuse in {CANARY}\n{canary.result()}"
    print(findings or f"clang-tidy found nothing in {len(sources)} files")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
