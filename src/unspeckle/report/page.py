"""A comparison as one HTML file that needs nothing else."""

import base64
import hashlib
import io
from importlib.resources import files

import jinja2
import numpy as np
from PIL import Image

from unspeckle.core.terminal import printable
from unspeckle.metrics.labels import LABELS
from unspeckle.report.comparison import Comparison
from unspeckle.report.frames import RESIDUAL_LIMIT

_ASSETS = files("unspeckle.report") / "assets"


def page(comparison: Comparison, title: str) -> str:
    """The HTML. Its content security policy allows only its own script and style: no requests."""
    template, script, style = (
        (_ASSETS / f"page.{kind}").read_text("utf-8") for kind in ("html", "js", "css")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"png": _png, "sha256": _sha256, "printable": printable}
    entries = comparison.entries
    return environment.from_string(template).render(
        comparison=comparison,
        title=title,
        script=script,
        style=style,
        labels={key: label for key, label in LABELS.items() if key in entries[0].scores},
        removed_limit=RESIDUAL_LIMIT,
        facts={
            "aspect": comparison.aspect,
            "corner": comparison.corner,
            "spacingMm": comparison.spacing and [1e3 * float(s) for s in comparison.spacing],
        },
    )


def _png(picture: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _sha256(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
