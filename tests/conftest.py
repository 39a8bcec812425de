import matplotlib
import pytest
import ridgeleap as rl
from hypothesis import settings
from ridgeleap import _core
from sklearn.datasets import load_diabetes

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(params=_core.simd_targets())
def simd(request):
    _core.use_simd_target(request.param)
    yield request.param
    _core.use_simd_target(_core.simd_targets()[0])


@pytest.fixture
def set_threads():
    yield rl.set_threads
    rl.set_threads(None)


@pytest.fixture
def diabetes():
    return load_diabetes(return_X_y=True)
