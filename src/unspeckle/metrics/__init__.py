"""Measures of a restored frame: against a reference, within regions, and of the detail kept.

Every measure takes (depth, lateral) arrays of any real dtype, and uses the values as given.
"""

from unspeckle.metrics.contrast import cnr, cr, enl, gcnr, snr, ssi
from unspeckle.metrics.detail import edges_kept, epi, fwhm
from unspeckle.metrics.files import (
    Evaluation,
    evaluate_files,
    evaluate_scan,
    read_regions,
    write_regions,
)
from unspeckle.metrics.finder import find_regions
from unspeckle.metrics.intervals import Estimate, estimate, summarise
from unspeckle.metrics.reference import psnr, ssim
from unspeckle.metrics.regions import Boundary, Point, Region, Regions
from unspeckle.metrics.summary import evaluate

__all__ = [
    "Boundary",
    "Estimate",
    "Evaluation",
    "Point",
    "Region",
    "Regions",
    "cnr",
    "cr",
    "edges_kept",
    "enl",
    "epi",
    "estimate",
    "evaluate",
    "evaluate_files",
    "evaluate_scan",
    "find_regions",
    "fwhm",
    "gcnr",
    "psnr",
    "read_regions",
    "snr",
    "ssi",
    "ssim",
    "summarise",
    "write_regions",
]
