"""Ultrasound and OCT scans with ground truth, simulated from the physics of speckle."""

from unspeckle.simulate.anatomy import anatomy_map
from unspeckle.simulate.channels import simulate_channels
from unspeckle.simulate.scanner import Scanner, random_scanner
from unspeckle.simulate.scene import Simulation, simulate
from unspeckle.simulate.tissue import Tissue

__all__ = [
    "Scanner",
    "Simulation",
    "Tissue",
    "anatomy_map",
    "random_scanner",
    "simulate",
    "simulate_channels",
]
