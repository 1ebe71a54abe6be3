"""Choose the backend, and close the run with each case's ratio to its fastest peer."""

import statistics
from collections import defaultdict
from typing import NamedTuple

import pytest

import mlxp


class Timing(NamedTuple):
    seconds: float
    quality: float
    target: float


QUALITY_MARGIN = 0.003  # of accuracy or R²
_timings = defaultdict(dict)
_limits = []
_sweep = defaultdict(dict)


@pytest.fixture
def backend(request):
    name = request.config.getoption("backend") or "numpy"
    with mlxp.use_backend(name):
        yield name
    mlxp.free_memory()


@pytest.fixture
def record(benchmark):
    """Call it after `benchmark`, to enter the median time in the closing table."""

    def enter(case, library, quality, target):
        benchmark.extra_info.update(case=case, library=library, quality=quality, target=target)
        if benchmark.stats:
            _timings[case][library] = Timing(benchmark.stats.stats.median, quality, target)

    return enter


@pytest.fixture
def compare():
    """Enter a time that should be no longer than any peer's."""

    def enter(case, library, seconds):
        _sweep[case][library] = seconds

    return enter


@pytest.fixture
def limit():
    """Enter a figure that has an upper limit and no ratio."""

    def enter(name, figure, most, unit):
        verdict = "met" if figure <= most else "MISSED"
        _limits.append(f"{name}: {figure:.3g} {unit}, limit {most:.3g} {unit}, {verdict}")

    return enter


def _duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def _row(case, timings):
    ours = timings.pop("mlxp")
    row = [case, _duration(ours.seconds), f"{ours.quality:.4f}"]
    if not timings:
        return [*row, "no peer", "", "", "", "", ""]
    name, peer = min(timings.items(), key=lambda item: item[1].seconds)
    ratio = peer.seconds / ours.seconds
    verdict = "met" if ratio >= ours.target else "MISSED"
    if ours.quality < peer.quality - QUALITY_MARGIN:
        verdict += ", LOWER QUALITY"
    return [
        *row,
        name,
        _duration(peer.seconds),
        f"{peer.quality:.4f}",
        f"{ratio:.1f}×",
        f"{ours.target:g}×",
        verdict,
    ]


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    rows = [_row(case, dict(timings)) for case, timings in _timings.items() if "mlxp" in timings]
    if rows:
        rows.insert(
            0, ["case", "mlxp", "quality", "fastest peer", "time", "quality", "ratio", "target", ""]
        )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        terminalreporter.section("median times against the fastest peer")
        for row in rows:
            terminalreporter.line("  ".join(map(str.ljust, row, widths)).rstrip())
    for line in _limits:
        terminalreporter.line(line)
    if _sweep:
        _report_sweep(terminalreporter)


def _report_sweep(terminalreporter):
    lines = []
    for case, times in _sweep.items():
        ours = times.pop("mlxp")
        peer, seconds = min(times.items(), key=lambda item: item[1])
        lines.append((seconds / ours, f"{case}: {_duration(ours)}, {peer} {_duration(seconds)}"))
    ratios = [ratio for ratio, _ in lines]
    terminalreporter.section("the sweep, worst first")
    for ratio, line in sorted(lines):
        terminalreporter.line(f"{ratio:6.2f}×  {line}")
    terminalreporter.line(
        f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)} calls are slower than a peer's. "
        f"The median ratio is {statistics.median(ratios):.1f}×."
    )
