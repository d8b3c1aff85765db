"""usage: python_suite.py MODULE FILE. Runs one of Python's own suites, and writes each outcome and its reason."""

import json
import sys
import unittest
from pathlib import Path


class Outcomes(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.started = []

    def startTest(self, test):
        super().startTest(test)
        self.started.append(test.id())

    def table(self):
        table = {test: ("passed", "") for test in self.started}
        for outcome in ("skipped", "expectedFailures", "failures", "errors"):
            for test, reason in getattr(self, outcome):
                # A subtest counts for the test that it is part of.
                table[getattr(test, "test_case", test).id()] = (outcome, reason[-600:])
        return table


if __name__ == "__main__":
    outcomes, report = Outcomes(), Path(sys.argv[2]).absolute()
    unittest.defaultTestLoader.loadTestsFromName(sys.argv[1]).run(outcomes)
    report.write_text(json.dumps(outcomes.table()))
