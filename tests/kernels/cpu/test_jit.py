import shutil

from tests.support.process import ROOT, run_script

USE_A_KERNEL = """
    import numpy as np
    from mlxp_kernels.cpu import sampling
    counts = sampling.count_draws(np.array([1]), 9, 3, np.empty(0), np.empty(0, np.int64))
    print(counts.sum(), sum(sampling._count_draws.stats.cache_hits.values()))
"""


def copy_of_packages(folder):
    for package in ROOT / "mlxp", ROOT / "kernels" / "mlxp_kernels":
        shutil.copytree(
            package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__")
        )
    return folder


def test_the_cache_is_used_until_any_kernel_source_changes(tmp_path):
    folder = copy_of_packages(tmp_path)
    assert [run_script(USE_A_KERNEL, cwd=folder) for _ in range(2)] == ["9.0 0", "9.0 1"]
    with open(folder / "mlxp_kernels" / "common" / "rng.py", "a") as helper_file:
        helper_file.write("# edited\n")
    assert run_script(USE_A_KERNEL, cwd=folder) == "9.0 0"


def test_a_later_process_compiles_nothing():
    script = """
        from numba.core import event
        from tests.support.estimators import ESTIMATORS, answer, data_for
        from tests.support.networks import every_layer
        from mlxp import nn
        X, y = data_for(ESTIMATORS[0], 12, 84)
        with event.install_recorder("numba:compile") as compiled:
            nn.NetClassifier(every_layer(), epochs=1).fit(X.reshape(12, 7, 6, 2), y)
            for model in ESTIMATORS:
                X, y = data_for(model)
                answer(model.fit(X, y), X)
        print({str(entry.data["dispatcher"]) for _, entry in compiled.buffer})
    """
    assert [run_script(script) for _ in range(2)][1] == "set()"


def test_a_read_only_install_fits(tmp_path):
    # Permissions do not stop root, but a file in place of each cache folder stops anyone.
    folder, blocked = copy_of_packages(tmp_path), tmp_path / "file"
    for path in blocked, *(init.with_name("__pycache__") for init in folder.rglob("__init__.py")):
        path.touch()
    script = """
        from mlxp import nn, optim
        model = nn.NetClassifier([nn.Dense()], optimizer=optim.SGD(5), random_state=0)
        print(model.fit([[-1], [1]], [3, 4]).predict([[1]]))
    """
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run_script(script, cwd=folder, env=homes) == "[4]"
    assert not list(tmp_path.rglob("*.nbi"))
