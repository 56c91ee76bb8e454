pytest_plugins = ["pytester"]


def pytest_addoption(parser):
    parser.addoption(
        "--long-way",
        action="store_true",
        help="Have every sample go through all of pytest's phases, as other plugins make it.",
    )
