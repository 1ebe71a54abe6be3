"""The option that the tests and the benchmarks share."""


def pytest_addoption(parser):
    parser.addoption("--backend", choices=["numpy", "cupy"], help="cupy uses a real CUDA device")
