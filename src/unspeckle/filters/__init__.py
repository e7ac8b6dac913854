"""Classical despeckling: functions on one (depth, lateral) frame on the display scale."""

from unspeckle.filters.gaussian import gaussian
from unspeckle.filters.local import frost, kuan, lee
from unspeckle.filters.nllr import nllr
from unspeckle.filters.nlm import nlm, nlm_anisotropic, obnlm
from unspeckle.filters.noise import Noise, estimate_noise
from unspeckle.filters.srad import srad
from unspeckle.filters.strollr import strollr

__all__ = [
    "Noise",
    "estimate_noise",
    "frost",
    "gaussian",
    "kuan",
    "lee",
    "nllr",
    "nlm",
    "nlm_anisotropic",
    "obnlm",
    "srad",
    "strollr",
]
