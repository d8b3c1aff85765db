"""Prints each workflow's time beside its time with no sandbox."""


def pytest_terminal_summary(terminalreporter):
    rows = [(report.nodeid.rpartition("[")[2][:-1], dict(report.user_properties)["seconds"])
            for report in terminalreporter.stats.get("passed", []) if "seconds" in dict(report.user_properties)]
    if not rows:
        return
    terminalreporter.write_line(f"\n{'seconds':24}{'outside':>8}{'inside':>8}{'ratio':>7}"
                                f"{'outside again':>15}{'inside again':>14}{'ratio':>7}")
    for name, seconds in sorted(rows, key=lambda row: -row[1][-1] / row[1][-2] if len(row[1]) > 3
                                else -row[1][1] / row[1][0]):
        line = f"{name:24}{seconds[0]:8.2f}{seconds[1]:8.2f}{seconds[1] / seconds[0]:7.1f}{seconds[2]:15.2f}"
        if len(seconds) > 3:
            line += f"{seconds[3]:14.2f}{seconds[3] / seconds[2]:7.1f}"
        terminalreporter.write_line(line)
