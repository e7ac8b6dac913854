"""What a file holds and what restoring it will assume, in words. Nothing names the patient."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scale, Scan
from unspeckle.display.fitting import calibrate
from unspeckle.io.access import quiet, stream
from unspeckle.workflows.planning import plan

_CHANNELS = {(): "grey", (2,): "grey and alpha", (3,): "RGB", (4,): "RGBA"}


def describe(
    path: Path, scale: Scale | None, spacing: tuple[float, float] | None, layout: dict[str, Any]
) -> dict[str, dict[str, str]]:
    """Facts by name, under two headings."""
    with quiet():
        scan = stream(path, **layout)
        assumed = _assumed(
            replace(scan, scale=scale or scan.scale, spacing=spacing or scan.spacing)
        )
    assumed["output"] = str(plan([path], None)[0].target)
    return {str(path): _held(scan), "restore will assume": assumed}


def _held(scan: Scan) -> dict[str, str]:
    count, depth, width = scan.frames.shape[:3]
    facts = {
        **scan.facts,
        "frames": str(count),
        "axes": f"{depth} depth x {width} lateral",
        "values": f"{scan.frames.dtype.name}, {_CHANNELS[scan.frames.shape[3:]]}",
        "spacing": "not stated",
        "modality": scan.modality or scan.other_modality or "not stated",
    }
    if scan.spacing:
        down, across = (1e3 * size for size in scan.spacing)
        facts["spacing"] = f"{down:.4g} mm depth x {across:.4g} mm lateral"
    if scan.slice_spacing:
        facts["slice spacing"] = f"{1e3 * scan.slice_spacing:.4g} mm"
    if scan.frame_rate:
        facts["frame rate"] = f"{scan.frame_rate:.4g} a second"
    return facts


def _assumed(scan: Scan) -> dict[str, str]:
    scale = scan.scale
    facts = {"scale": str(scale), "modality": scan.modality or "either"}
    if scale in ("rf", "iq"):
        return facts | {"result": "an 8-bit B-mode picture"}
    try:
        found = calibrate(scan, "standard")
    except InputError as error:
        return facts | {"cannot start": str(error)}
    window = found.window
    ramp = "logarithmic" if window.logarithmic else "straight"
    facts["window"] = f"{window.low:.5g} (black) to {found.white:.5g} (white), {ramp}"
    facts["polarity"] = "white-on-black" if window.span > 0 else "black-on-white"
    if found.rival:
        facts["polarity"] += f", in doubt: {found.rival[0]:.0%} of the result is from the other"
    if found.padding:
        facts["padding"] = ", ".join(f"{value:.6g}" for value in found.padding)
    if found.colours:
        facts["tissue colour"] = found.colours.name
    facts["grain"] = "{:.2f} pixels depth x {:.2f} lateral".format(*found.grain)
    tissue = found.view(next(scan.frames.spread(1))).tissue
    within = "" if scan.tissue is None else ", within the 2-D regions"
    facts["tissue"] = f"{tissue.mean():.0%} of the first frame{within}; the rest is kept"
    return facts
