"""Prints how many tests passed, failed and were skipped, from pytest's JUnit report."""

import sys
from xml.etree import ElementTree


def count(path):
    passed = failed = skipped = 0
    for case in ElementTree.parse(path).iter("testcase"):
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            failed += 1
        elif "skipped" in outcomes:
            skipped += 1
        else:
            passed += 1
    return passed, failed, skipped


print(*count(sys.argv[1]))
