"""Each test has a broker of its own, whose memory is capped, and on which a bystander is served.

`@pytest.mark.broker(*flags, memory_mib=N)` changes the broker's flags, or its cap.
"""

from contextlib import ExitStack

import pytest

from limits_rig import Bystander, Rig

MEMORY_MIB = 160


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="add the tests that need a release build")


def pytest_configure(config):
    config.addinivalue_line("markers", "broker: the broker's flags, and its cap on memory")
    config.addinivalue_line("markers", "large: takes too long with a debug build, or just waits")


def pytest_collection_modifyitems(config, items):
    large = [item for item in items if item.get_closest_marker("large")]
    for item in large:
        item.add_marker(pytest.mark.timeout(600))
    if not config.getoption("--large"):
        config.hook.pytest_deselected(items=large)
        items[:] = [item for item in items if item not in large]


@pytest.fixture
def rig(request):
    marker = request.node.get_closest_marker("broker") or pytest.mark.broker.mark
    cap_mib = marker.kwargs.get("memory_mib", MEMORY_MIB)
    with ExitStack() as stack:
        rig = Rig(stack, list(marker.args), cap_mib)
        stack.enter_context(rig)
        with Bystander(rig) as bystander:
            yield rig
        peak_mib = rig.peak_mib()
        print(f"peak memory {peak_mib} MiB, longest wait {bystander.longest_s:.2f} s")
        assert peak_mib <= cap_mib
        rig.finish()
