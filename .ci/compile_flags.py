"""Asks Bazel how each C++ source of this repository is compiled."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# The one configuration in which every target exists, the fuzzers too.
CONFIG = "--config=asan"
# Ends the name of the one file that a merged_library compiles.
MERGED = ".merged.cc"
FOLDER_FLAGS = ("-iquote", "-isystem", "-I")
# These name one compilation's own files, and are followed by a value.
FILE_FLAGS = ("-c", "-o", "-MF")
# These change no finding, and would keep files from sharing a batch.
IGNORED_FLAGS = r"-MD|-O.|-U_FORTIFY_SOURCE|-fcolor-diagnostics|-frandom-seed=.*|-fsanitize=fuzzer.*|-W.*"


@dataclass(frozen=True)
class Flags:
    options: tuple[str, ...]
    folders: tuple[str, ...]  # Each is a flag joined to a path that works from the checkout.


def bazel(*arguments: str) -> str:
    command = ["tools/bazel", *arguments, CONFIG, "--ui_event_filters=-info", "--noshow_progress"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def parse(arguments: list[str], roots: dict[str, str]) -> Flags:
    options = []
    folders = []
    words = iter(arguments[1:])
    for word in words:
        if word in FILE_FLAGS:
            next(words)
        elif flag := next((each for each in FOLDER_FLAGS if word.startswith(each)), None):
            path = word.removeprefix(flag) or next(words)
            folders.append(flag + roots.get(path.split("/")[0], "") + path)
        elif not re.fullmatch(IGNORED_FLAGS, word):
            options.append(word)
    return Flags(tuple(options), tuple(folders))


def flags_by_source() -> dict[str, Flags]:
    """Covers targets that are tagged `manual` too."""
    bazel("build", "//...", "--output_groups=compilation_prerequisites_INTERNAL_")
    output_base = bazel("info", "output_base").strip()
    execution_root = bazel("info", "execution_root").strip()
    roots = {"external": output_base + "/", "bazel-out": execution_root + "/"}
    graph = json.loads(
        bazel(
            "aquery",
            "mnemonic(CppCompile, //...)",
            "--build_manual_tests",
            "--include_artifacts=false",
            "--output=jsonproto",
        )
    )
    commands = [action["arguments"] for action in graph["actions"]]
    flags = {}
    for command in commands:
        unit = command[command.index("-c") + 1]
        sources = [unit]
        if unit.endswith(MERGED):
            sources = re.findall(r'#include "(.*)"', Path(execution_root, unit).read_text(encoding="utf-8"))
        flags.update(dict.fromkeys(sources, parse(command, roots)))
    return flags
