"""The acquisition file: what a user states about channel data that does not describe itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from unspeckle.beamform.geometry import Geometry, Lines
from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range, choose, from_table

Axis = Literal["samples", "channels", "transmits", "frames"]
Count = Annotated[int, Range(2, 4096)]

# The keys of a preset that still apply when its probe is used with another kind of transmit.
PROBE_KEYS = ("elements", "pitch_mm", "width_mm", "centre_mhz", "sampling_mhz")
PRESETS: dict[str, dict[str, Any]] = {
    # Huh, Khan and Ye, Table I. It gives neither the focal depth nor the time origin.
    "l3-12h": {
        "transmit": "focused",
        "centre_mhz": 8.5,
        "sampling_mhz": 40,
        "elements": 192,
        "transmit_elements": 128,
        "receive_elements": 64,
        "lines": 96,
        "pitch_mm": 0.2,
        "width_mm": 0.14,
        "time_zero": "centre",
    },
}


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """A probe and its transmit sequence. The fields are the keys of an acquisition file.

    Attributes
    ----------
    transmit : {"plane", "focused"}
        The kind of wave.
    elements : int
        Number of elements in the array.
    pitch_mm : float
        Distance between the centres of neighbouring elements.
    centre_mhz : float
        The pulse's centre frequency.
    sampling_mhz : float
        The rate of the stored samples.
    demodulation_mhz : float, optional
        The frequency that IQ was demodulated at, if not ``centre_mhz``.
    sound_speed : float
        In metres a second.
    start_us : float
        Time of the first sample after time zero.
    time_zero : {"centre", "first-element"}, optional
        Time zero is when the wave passes the middle of the array (or the start of its focused
        line), or when the first element fires. Steered and focused transmits need it.
    angles_deg : tuple of float
        Steering angle of each plane wave or phased-array line, positive towards the last element.
    lines : int, optional
        Number of focused transmits of a linear or curved array, spread evenly over it.
    radius_mm : float, optional
        Radius of a curved array's face.
    focus_mm : float, optional
        Distance of the transmit focus. Simulation and "first-element" timing need it.
    transmit_elements, receive_elements : int, optional
        Size of an aperture that follows the line, if it is not the whole array.
    width_mm : float, optional
        Element width for simulation, if it is not the pitch.
    variable : str, optional
        The name of the array, in a file that holds several.
    axes : tuple of str
        The stored array's axes in order, from "samples", "channels", "transmits" and "frames".

    Examples
    --------
    >>> from unspeckle.beamform import Acquisition
    >>> probe = Acquisition.from_settings({"preset": "l3-12h", "focus_mm": 20})
    >>> probe.elements, probe.channels, probe.firing_times().shape
    (192, 64, (96, 192))
    """

    transmit: Literal["plane", "focused"]
    elements: Count
    pitch_mm: Annotated[float, Range(0.01, 5)]
    centre_mhz: Annotated[float, Range(0.1, 100)]
    sampling_mhz: Annotated[float, Range(0.1, 1000)]
    demodulation_mhz: Annotated[float, Range(0, 100)] | None = None
    sound_speed: Annotated[float, Range(300, 7000)] = 1540.0
    start_us: Annotated[float, Range(-1000, 1000)] = 0.0
    time_zero: Literal["centre", "first-element"] | None = None
    angles_deg: tuple[Annotated[float, Range(-75, 75)], ...] = ()
    lines: Count | None = None
    radius_mm: Annotated[float, Range(2, 500)] | None = None
    focus_mm: Annotated[float, Range(1, 500)] | None = None
    transmit_elements: Count | None = None
    receive_elements: Count | None = None
    width_mm: Annotated[float, Range(0.005, 5)] | None = None
    variable: str | None = None
    axes: tuple[Axis, ...] = ("samples", "channels", "transmits", "frames")

    def __post_init__(self) -> None:
        plane = self.transmit == "plane"
        apertures = (self.transmit_elements or 0, self.receive_elements or 0)
        distinct = np.unique(self.angles_deg)
        faults = {
            "axes must name samples and channels, and no axis twice.": (
                len(set(self.axes)) < len(self.axes) or not {"samples", "channels"} <= {*self.axes}
            ),
            "transmit_elements and receive_elements cannot exceed elements; correct them.": (
                max(apertures) > self.elements
            ),
            "plane waves need angles_deg; add it, as [0] for one straight wave.": (
                plane and not self.angles_deg
            ),
            "plane waves use the whole of a flat array; remove lines, radius_mm, focus_mm, "
            "transmit_elements and receive_elements.": (
                plane and any((self.lines, self.radius_mm, self.focus_mm, *apertures))
            ),
            "focused transmits need either lines (linear or curved array) or angles_deg "
            "(phased array); give one.": not plane and bool(self.lines) == bool(self.angles_deg),
            "a phased array needs two or more angles_deg, in order, and no radius_mm.": (
                not plane
                and bool(self.angles_deg)
                and (bool(self.radius_mm) or not in_order(np.array(self.angles_deg)))
            ),
            "angles_deg are under 1 and under 0.1 apart, like radians; give them in degrees.": (
                len(distinct) > 1 and abs(distinct).max() < 1 and np.diff(distinct).max() < 0.1
            ),
            "steered and focused transmits need time_zero; set it to centre or first-element.": (
                self.time_zero is None and (not plane or any(self.angles_deg))
            ),
            "radius_mm bends the array beyond a half circle; check it and pitch_mm.": (
                self.elements * self.pitch_mm > np.pi * (self.radius_mm or np.inf)
            ),
        }
        for message, found in faults.items():
            if found:
                raise InputError(message)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Acquisition":
        """Build from a checked table of settings. Its ``preset``, if any, supplies missing keys."""
        table = dict(settings)
        if "preset" in table:
            choose("preset", table["preset"], PRESETS)
            preset = PRESETS[table.pop("preset")]
            if table.get("transmit", preset["transmit"]) != preset["transmit"]:
                preset = {key: preset[key] for key in PROBE_KEYS}
            table = preset | table
        return from_table(cls, table)

    @property
    def channels(self) -> int:
        """The number of channels that record each transmit."""
        return self.receive_elements or self.elements

    def geometry(self) -> Geometry:
        """The ``Geometry`` for ``delay_and_sum``: positions and times in SI units."""
        elements, transmits = self._along_face(self.elements).origins, self._transmits()
        launch = np.full(len(transmits.positions), -self.start_us * 1e-6)
        if self.time_zero == "first-element":
            launch -= np.nanmin(self.firing_times(), axis=1)
        demodulation = self.centre_mhz if self.demodulation_mhz is None else self.demodulation_mhz
        return Geometry(
            elements=elements,
            transmits=transmits,
            focused=self.transmit == "focused",
            launch=launch,
            channels=self.channels,
            first_element=self._aperture_starts(self.channels),
            sampling=self.sampling_mhz * 1e6,
            centre=self.centre_mhz * 1e6,
            demodulation=demodulation * 1e6,
            sound_speed=self.sound_speed,
        )

    def firing_times(self) -> np.ndarray:
        """(transmits, elements) seconds after the wave passes its origin; NaN if inactive."""
        elements, transmits = self._along_face(self.elements).origins, self._transmits()
        if self.transmit == "plane":
            return transmits.directions @ elements.T / self.sound_speed
        if self.focus_mm is None:
            raise InputError("the elements' firing times depend on focus_mm; add it.")
        focus = self.focus_mm * 1e-3
        foci = transmits.origins + focus * transmits.directions
        times = (focus - np.linalg.norm(foci[:, None] - elements, axis=2)) / self.sound_speed
        size = self.transmit_elements or self.elements
        place = np.arange(self.elements) - self._aperture_starts(size)[:, None]
        return np.where((place >= 0) & (place < size), times, np.nan)

    def _along_face(self, count: int) -> Lines:
        """The middles of ``count`` equal parts of the probe's face."""
        arc = ((np.arange(count) + 0.5) / count - 0.5) * self.elements * self.pitch_mm
        if self.radius_mm is None:
            return Lines(arc * 1e-3)
        return Lines(arc / self.radius_mm, self.radius_mm * 1e-3)

    def _transmits(self) -> Lines:
        return self._along_face(self.lines) if self.lines else Lines(np.radians(self.angles_deg), 0)

    def _aperture_starts(self, size: int) -> np.ndarray:
        """First elements of an aperture that follows the beam, and stops at the array's ends."""
        if not self.lines:
            return np.full(len(self.angles_deg), (self.elements - size) // 2)
        middles = (np.arange(self.lines) + 0.5) * self.elements / self.lines
        return np.clip(np.floor(middles - size / 2 + 0.5), 0, self.elements - size).astype(int)


def in_order(values: np.ndarray) -> bool:
    """Whether there are two or more values, all rising or all falling."""
    steps = np.diff(values)
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())
