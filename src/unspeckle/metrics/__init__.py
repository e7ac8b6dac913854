"""Measures of a restored frame: against a reference, within regions, and of the detail kept.

Every function takes (depth, lateral) arrays of any real dtype, and measures the values as given.
"""

from unspeckle.metrics.contrast import cnr, cr, enl, gcnr, snr, ssi
from unspeckle.metrics.detail import edges_kept, epi, fwhm
from unspeckle.metrics.finder import find_regions
from unspeckle.metrics.reference import psnr, ssim
from unspeckle.metrics.regions import Boundary, Point, Region, Regions, read_regions, write_regions
from unspeckle.metrics.summary import evaluate

__all__ = [
    "Boundary",
    "Point",
    "Region",
    "Regions",
    "cnr",
    "cr",
    "edges_kept",
    "enl",
    "epi",
    "evaluate",
    "find_regions",
    "fwhm",
    "gcnr",
    "psnr",
    "read_regions",
    "snr",
    "ssi",
    "ssim",
    "write_regions",
]
