"""What a `dynamics` study stores. η is √n (m − m0), or n^(1/4) m at the critical point."""

from uqsweep.studies.base import Variable

INNER_AXES = {
    "lag": "lag, in units of sweeps_per_unit_time",
    "threshold": "threshold t of the tail",
    "delta": "exponent δ of the window",
    "time": "time along a path, in units of sweeps_per_unit_time",
}


def _along(axis: str, long_name: str, definition: str) -> Variable:
    return Variable(long_name, definition, inner=(axis,))


def _with_logarithm(name: str, variable: Variable) -> dict[str, Variable]:
    logarithm = Variable(f"log of the {variable.long_name}", f"ln {name}, which does not underflow")
    return {name: variable, f"log_{name}": logarithm._replace(inner=variable.inner)}


VARIABLES = {
    "m0": Variable("stable root", "of m = tanh(β(Jm + h)); the positive one at h = 0"),
    "metastable_m": Variable("metastable root", "the other minimum of the free energy; NaN if there is none"),
    "saddle_m": Variable("unstable root", "the maximum of the free energy between the wells"),
    "well_depth": Variable("depth between the wells", "β × free energy per spin, at metastable_m less at m0"),
    "barrier": Variable("barrier", "β × free energy per spin, at saddle_m less at metastable_m"),
    **_with_logarithm("metastable_mass", Variable("mass of the second well", "P(m is beyond saddle_m)")),
    "ou_rate": Variable("Ornstein-Uhlenbeck rate", "2ℓ in dY = −2ℓ Y dt + σ dB; NaN at h = 0, βJ ≥ 1"),
    "ou_sigma": Variable("Ornstein-Uhlenbeck noise", "σ = 2√(1 − |m0|); NaN at h = 0, βJ ≥ 1"),
    "ou_variance": Variable("Ornstein-Uhlenbeck variance", "σ²/4ℓ; NaN at h = 0, βJ ≥ 1"),
    "sweeps_per_unit_time": Variable("unit of time", "in sweeps: 1, or √n at the critical point"),
    "magnetization": Variable("magnetization", "the exact ⟨m⟩ at finite n"),
    "variance": Variable("variance of η", "exact; η = √n (m − m0), or n^(1/4) m at the critical point"),
    "limit_variance": Variable("limit of the variance", "ou_variance, or that of the critical diffusion"),
    **_with_logarithm("spectral_gap", Variable("spectral gap", "n(1 − λ₂) of the magnetization's chain")),
    "spin_spectral_gap": Variable("spectral gap of the spins", "n(1 − λ₂) of the chain on all 2ⁿ states"),
    "limit_gap": Variable("gap of the limit", "per unit of time: ou_rate, or that of the critical diffusion"),
    **_with_logarithm(
        "exact_tail", _along("threshold", "exact tail", "P(|m − tanh(β(Jm + h))| ≥ β|J|/n + t/√n)")
    ),
    **_with_logarithm("tail_bound", _along("threshold", "bound on the tail", "2 exp(−t²/(4 + 4β|J|))")),
    **_with_logarithm("outside_window", _along("delta", "mass outside the window", "P(|η| > n^δ)")),
    "iota": _along(
        "delta",
        "least restoring slope ι",
        "the least (m − tanh(β(Jm + h)))/(m − m0) over the window's states",
    ),
    "limit_iota": Variable("limit of ι", "1 − βJ(1 − m0²)"),
    "drift_error": _along("delta", "largest drift error", "|drift of η − that of the limit| in the window"),
    "diffusion_error": _along(
        "delta", "largest diffusion error", "|mean square step rate − σ²| in the window"
    ),
    "exact_autocorrelation": _along("lag", "exact autocorrelation", "of η, at the step nearest to the lag"),
    "limit_autocorrelation": _along("lag", "autocorrelation of the limit", "NaN at h = 0, βJ > 1"),
    "autocorrelation": _along("lag", "simulated autocorrelation", "of η, about the exact mean"),
    "autocorrelation_err": _along("lag", "error of the simulated autocorrelation", "one standard error"),
    "well_missed": Variable("second well missed", "whether its rarity dominates autocorrelation_err", "bool"),
    "path": Variable("simulated path", "η along the first replicas", inner=("replica", "time")),
    "sweeps_done": Variable("sweeps simulated", "per replica; 0 where there was no simulation", "int64"),
}
