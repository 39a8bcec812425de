"""The compiled core. Vectors of features are rows, and a start holds its intercept first."""

from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias

from numpy.typing import ArrayLike, NDArray

from ridgeleap._base.types import Floats, Indices, Intercept

LARGEST_VALUE: Final[float]
SMALLEST_SCALE: Final[float]

class BadValues(ValueError): ...
class KrylovLimit(ValueError): ...

class ThreadScope:
    """Holds BLAS to one thread, and lets the core use `threads`, or as many as BLAS had if 0."""

    def __init__(self, threads: int, on_error: Callable[[BaseException], None]) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...

def add_blas_library(getter: int, setter: int, scope: str) -> None:
    """From the addresses of its functions for the thread count."""

def after_fork() -> None: ...

class Rows:
    @staticmethod
    def dense(features: NDArray[Any], targets: Floats, weights: Floats | None, /) -> Rows: ...
    @staticmethod
    def sparse(
        starts: NDArray[Any],
        columns: NDArray[Any],
        values: Floats,
        width: int,
        targets: Floats,
        weights: Floats | None,
        /,
    ) -> Rows: ...
    def select(self, rows: Indices, /) -> Rows: ...

class Moments:
    def __init__(self, rows: Rows, /) -> None: ...
    @staticmethod
    def restored(
        weight: float,
        count: int,
        shift: Floats,
        remainder: Floats,
        factor: Floats,
        residual_variances: Floats,
    ) -> Moments: ...
    @staticmethod
    def merged(parts: Sequence[Moments], /) -> Moments: ...
    def arrays(self) -> dict[str, Any]: ...
    @property
    def weight(self) -> float: ...
    @property
    def count(self) -> int: ...

# Filters

class SpectralFilter:
    @property
    def stability_bound(self) -> float: ...
    def rate_limits(self, largest_eigenvalues: Floats) -> Floats: ...
    def training_time(self, rate: ArrayLike, steps: ArrayLike) -> Any: ...
    def implicit_l2(self, rate: ArrayLike, steps: ArrayLike) -> Any: ...
    @property
    def oscillates(self) -> bool: ...
    @property
    def is_bounded_on_disc(self) -> bool: ...
    def factors(
        self, eigenvalues: ArrayLike, rates: ArrayLike, steps: ArrayLike
    ) -> tuple[Floats, Floats]:
        """r(μ) and 1 − r(μ) for finite steps, indexed by rate, steps and eigenvalue."""

class Schedule:
    @staticmethod
    def named(name: str) -> Schedule: ...
    @staticmethod
    def listed(multipliers: Floats) -> Schedule: ...
    def multiplier(self, step: int, steps: int) -> float: ...

class GradientDescent(SpectralFilter): ...

class Momentum(SpectralFilter):
    def __init__(self, momentum: float, nesterov: bool) -> None: ...

class ScheduledDescent(SpectralFilter):
    def __init__(self, schedule: Schedule, momentum: float, nesterov: bool) -> None: ...

def objectives(
    factorization: Factorization, settings: Floats, filter: SpectralFilter, start: Floats | None
) -> Floats:
    """The loop's objective J, indexed by setting and target."""

def degrees_of_freedom(
    factorization: Factorization, settings: Floats, filter: SpectralFilter
) -> Floats: ...
def rank_one_eigenpairs(poles: ArrayLike, z: ArrayLike) -> tuple[Floats, Floats]:
    """Of diag(poles) + zzᵀ. Each row of vectors ends with its product with z."""

def tridiagonal_eigenpairs(diagonal: ArrayLike, off_diagonal: ArrayLike) -> tuple[Floats, Floats]:
    """The eigenvalues, and a row for each eigenvector."""

# Factorisation. Settings are a table with a row of l2, rate and steps for each.

class Unstable(ValueError): ...
class SharedReductions: ...

class SolverOptions:
    def __init__(
        self,
        intercept: Intercept,
        standardize: bool = False,
        needs_spectrum: bool = False,
        scores_summaries: bool = False,
        tuned_targets: int = 0,
        reductions: SharedReductions | None = None,
    ) -> None: ...

def choose_solver(rows: Rows, options: SolverOptions) -> str: ...
def factorize(data: Rows | Moments, options: SolverOptions) -> Factorization: ...

class Factorization:
    def largest_eigenvalues(self, l2: Floats) -> Floats: ...
    def spectrum(self, l2: float) -> Floats: ...
    def sketch(self, whole: bool = True) -> tuple[Floats, Floats, float, float]: ...
    def standardization(self) -> tuple[Floats, Floats] | None:
        """The mean and scale of each feature, if the loop runs on standardised ones."""
    def coefficients(
        self, settings: Floats, filter: SpectralFilter, start: Floats | None, allow_unstable: bool
    ) -> tuple[Floats, Floats]:
        """Weights and intercepts, with a row per setting and target."""

# Validation

_Grid: TypeAlias = tuple[Floats, Floats, Floats, Floats, SpectralFilter]  # l2, rates, limits, steps
_Runs: TypeAlias = Sequence[tuple[int, int]]  # of block numbers, half-open

class RowBlocks:
    @staticmethod
    def of_rows(rows: Rows, order: Indices | None, bounds: Indices) -> RowBlocks: ...
    @staticmethod
    def of_moments(parts: Sequence[Moments]) -> RowBlocks: ...

class TrainingLosses:
    def losses(
        self,
        grid: _Grid,
        loss: str,
        per_target: bool,
        targets: Indices | None = None,
        report: Callable[[int], None] | None = None,
    ) -> Floats: ...

class CrossValidator:
    @staticmethod
    def on_holdout(
        whole: Factorization,
        held_out: Rows | Moments,
        training_rows: Rows | None,
        start: Floats | None,
    ) -> CrossValidator: ...
    @staticmethod
    def on_blocks(
        blocks: RowBlocks,
        splits: Sequence[tuple[_Runs, _Runs]],
        whole: _Runs,
        options: SolverOptions,
        start: Floats | None,
    ) -> CrossValidator: ...
    def __len__(self) -> int: ...
    @property
    def whole(self) -> Factorization: ...
    def largest_eigenvalues(self, l2: Floats) -> Floats: ...
    def losses(
        self,
        grid: _Grid,
        loss: str,
        per_target: bool,
        targets: Indices | None = None,
        report: Callable[[int], None] | None = None,
    ) -> Floats:
        """Indexed by fold, l2, rate, steps and output. `report` gets the number of folds done."""
    def fold_predictions(self, grid: _Grid, fold: int, settings: Floats) -> Floats:
        """For settings in the grid: a row per setting and target, and a column per held-out row."""
    def predictions(
        self, settings: Floats, filters: Sequence[SpectralFilter], own_targets: bool
    ) -> list[Floats]:
        """The same for every fold. With `own_targets`, setting k is for target k alone."""
    def refit(
        self, settings: Floats, filters: Sequence[SpectralFilter], own_targets: bool
    ) -> tuple[Floats, Floats, Floats, bool]: ...
    def training_losses(self, grid: _Grid) -> TrainingLosses: ...
    def on_training_rows(self) -> CrossValidator: ...

# Leaving rows out of one factorisation

def leave_out_pays(bounds: list[int], side: int, sums: float) -> bool: ...

class LeaveOut:
    """`losses` and `predictions` leave unstable rates unset, and list the folds to refit."""

    def __init__(
        self,
        whole: Factorization,
        rows: Rows,
        order: Indices,
        bounds: Indices,
        start: Floats | None,
    ) -> None: ...
    @property
    def whole(self) -> Factorization: ...
    @property
    def largest_fold_weight(self) -> float: ...
    def losses(
        self,
        grid: _Grid,
        loss: str,
        per_target: bool,
        targets: Indices,
        report: Callable[[int], None] | None,
    ) -> tuple[Floats, list[int]]: ...
    def predictions(self, grid: _Grid, targets: Indices) -> tuple[Floats, list[int]]: ...
    def largest_eigenvalues(self, l2: Floats, exact: bool) -> Floats: ...

# For tests and benchmarks

def simd_targets() -> list[str]: ...
def use_simd_target(name: str) -> None: ...
def force_solver(name: str | None) -> None: ...
def begin_trace(switched_off: set[str]) -> None: ...
def end_trace() -> set[str]: ...
def zolotarev_nodes(disc: tuple[float, float, float, float], tolerance: float) -> Floats: ...
def rational_krylov(
    eigenvalues: Floats, disc: tuple[float, float, float, float], start_block: Floats
) -> tuple[Floats, Floats]: ...
def ritz_pairs(
    factor: Floats, start_block: Floats, stage: int, refined: bool
) -> tuple[Floats, Floats, Floats, int]: ...
