"""The display name, precision and description of each metric of ``evaluate``."""

import math
from typing import NamedTuple


class Label(NamedTuple):
    name: str
    decimals: int
    meaning: str

    def number(self, value: float) -> str:
        return "n/a" if math.isnan(value) else f"{value:z.{self.decimals}f}"


LABELS = {
    "psnr": Label("PSNR, dB", 2, "agreement with the reference; higher is better"),
    "ssim": Label("SSIM", 3, "structural agreement with the reference; 1 is perfect"),
    "edges_kept": Label("Edges kept", 2, "steepness of the strongest edges; 1 is all of it"),
    "mean_shift": Label("Mean shift", 3, "change of brightness; 0 is none"),
    "cnr": Label("CNR", 2, "contrast over noise; blur also raises it"),
    "cnr_db": Label("CNR, dB", 2, "the same in decibels"),
    "gcnr": Label("gCNR", 3, "how well signal and background separate; blur also raises it"),
    "cr": Label("Contrast, dB", 2, "signal over background; should stay as in the input"),
    "snr": Label("SNR, dB", 2, "variance of the signal over that of the background, in dB"),
    "enl": Label("ENL", 1, "smoothness of the background; blur also raises it"),
    "ssi": Label("SSI", 3, "speckle left in the signal; lower is smoother"),
    "epi": Label("EPI", 2, "steps along the boundaries, speckle included, over the input's"),
    "fwhm_depth": Label("Point depth, px", 2, "extent of point targets in depth, at -6 dB"),
    "fwhm_lateral": Label("Point width, px", 2, "lateral extent of point targets, at -6 dB"),
}
