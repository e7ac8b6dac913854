"""The parts of ``fidelity.py``. docs/fidelity.md defines what they measure."""
