"""From stored values to the picture that a method sees, and back."""

from unspeckle.display.b_mode import as_b_mode
from unspeckle.display.calibration import Calibration, View
from unspeckle.display.fitting import Overrides, calibrate

__all__ = ["Calibration", "Overrides", "View", "as_b_mode", "calibrate"]
