"""Prints each workflow's time beside its time with no sandbox."""

HEADINGS = ["first outside", "new sandbox", "ratio", "later outside", "same sandbox", "ratio"]


def pytest_terminal_summary(terminalreporter):
    rows = []
    for report in terminalreporter.stats.get("passed", []):
        if seconds := dict(report.user_properties).get("seconds"):
            pairs = zip(seconds[::2], seconds[1::2])
            rows.append((report.nodeid.rpartition("[")[2][:-1],
                         [figure for outside, inside in pairs for figure in (outside, inside, inside / outside)]))
    if rows:
        terminalreporter.write_line(f"\n{'seconds':20}" + "".join(f"{text:>15}" for text in HEADINGS[:len(rows[0][1])]))
    for name, figures in sorted(rows, key=lambda row: -row[1][-1]):
        terminalreporter.write_line(f"{name:20}" + "".join(f"{figure:15.2f}" for figure in figures))
