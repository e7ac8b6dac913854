"""Methods compared side by side on one frame, as an HTML page or a figure for print."""

from unspeckle.report.comparison import Comparison, Entry, choose_methods, compare
from unspeckle.report.saving import save

__all__ = ["Comparison", "Entry", "choose_methods", "compare", "save"]
