"""Prints the numbers of passed, failed and skipped test cases of one `bazel test`.

The argument is that command's --build_event_json_file, which names the XML files of that run and
of no earlier one.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname
from xml.etree import ElementTree


def result_of(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count(test_result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in test_result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(url2pathname(urlparse(output["uri"]).path))
            counts.update(result_of(case) for case in report.iter("testcase"))
    # A leak, for one, fails a test after all its cases have passed.
    if test_result.get("status") != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> None:
    totals: Counter[str] = Counter()
    for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
        if (test_result := json.loads(line).get("testResult")) is not None:
            totals += count(test_result)
    print(totals["passed"], totals["failed"], totals["skipped"])


if __name__ == "__main__":
    main()
