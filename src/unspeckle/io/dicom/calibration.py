"""What a DICOM object says about regions, pixel size and time."""

from typing import Any

import numpy as np
from pydicom import Dataset

# PS3.3 C.8.5.5: Region Spatial Format, Region Data Type and Physical Units.
_FORMATS = ("unstated", "2-D", "M-mode", "spectrum", "waveform", "graphics")
_TWO_DIMENSIONAL, _BARS, _CENTIMETRES = 1, (0x0D, 0x0E), 3
_CORNERS = ("MinY0", "MaxY1", "MinX0", "MaxX1")


def calibration(dataset: Dataset) -> tuple[dict[str, Any], dict[str, str]]:
    """The fields of a Scan, and the regions in words."""
    regions = list(dataset.get("SequenceOfUltrasoundRegions") or ())
    fit = all(_fits(region, dataset) for region in regions)
    facts = {
        f"region {number}": _described(region) + ("" if fit else "; not used, as not all fit")
        for number, region in enumerate(regions, 1)
    }
    regions = regions if fit else []
    groups = [
        *dataset.get("SharedFunctionalGroupsSequence", ()),
        *dataset.get("PerFrameFunctionalGroupsSequence", ()),
    ]
    measures = [dataset, *(item for g in groups for item in g.get("PixelMeasuresSequence", ()))]
    gaps = [item.get("SpacingBetweenSlices") for item in measures]
    times = np.ravel(dataset.get("FrameTimeVector") or 0)[1:]
    milliseconds = float(times.mean() if times.size else dataset.get("FrameTime") or 0)
    fields = {
        "spacing": _spacing(regions, measures),
        "tissue": _tissue(regions, (dataset.Rows, dataset.Columns)),
        "slice_spacing": next((1e-3 * abs(float(gap)) for gap in gaps if gap), None),
        "frame_rate": 1e3 / milliseconds if milliseconds > 0 else None,
    }
    return fields, facts


def _corners(region: Dataset) -> list[Any]:
    return [region.get(f"RegionLocation{corner}") for corner in _CORNERS]


def _described(region: Dataset) -> str:
    kind = dict(enumerate(_FORMATS)).get(region.get("RegionSpatialFormat"), "unknown")
    return "{}, rows {} to {}, columns {} to {}".format(kind, *_corners(region))


def _fits(region: Dataset, dataset: Dataset) -> bool:
    """False if the region was written for a picture of another size."""
    top, bottom, left, right = corners = _corners(region)
    # Many scanners give the size where the last index belongs.
    return None not in corners and left < right <= dataset.Columns and top < bottom <= dataset.Rows


def _tissue(regions: list[Dataset], shape: tuple[int, int]) -> np.ndarray | None:
    """The 2-D regions, less any M-mode, spectrum, waveform or bar drawn over them."""
    if not any(region.get("RegionSpatialFormat") for region in regions):
        return None
    flat, others = np.zeros((2, *shape), bool)
    for region in regions:
        top, bottom, left, right = _corners(region)
        kind, bar = region.get("RegionSpatialFormat"), region.get("RegionDataType") in _BARS
        mask = flat if kind == _TWO_DIMENSIONAL and not bar else others
        mask[top : bottom + 1, left : right + 1] |= bool(kind or bar)
    return flat & ~others


def _spacing(regions: list[Dataset], measures: list[Dataset]) -> tuple[float, float] | None:
    """In metres. Regions of different scales have no one spacing."""
    found = {
        (abs(region.PhysicalDeltaY) * 1e-2, abs(region.PhysicalDeltaX) * 1e-2)
        for region in regions
        if region.get("PhysicalUnitsXDirection") == _CENTIMETRES
        and region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and region.get("PhysicalDeltaX")
        and region.get("PhysicalDeltaY")
    }
    for item in () if found else measures:
        sizes = np.ravel(item.get("PixelSpacing") or ())
        if len(sizes) == 2 and sizes.all():
            found.add((float(sizes[0]) * 1e-3, float(sizes[1]) * 1e-3))
    return found.pop() if len(found) == 1 else None
