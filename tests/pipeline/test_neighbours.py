"""``neighbours``, around the plain blur so that nothing depends on a network's weights."""

import numpy as np
import pytest

from unspeckle import Scan, restore
from unspeckle.core.stream import Stream

ROWS, COLUMNS = np.mgrid[:160, :192]
INSIDE = np.s_[24:-24, 24:-24]


def tissue(down=0, across=0):
    rows = ROWS - down + 6 * np.sin((COLUMNS - across) / 25)
    return 0.35 + 0.25 * np.exp(-(((rows - 80) / 22) ** 4)) + 0.05 * np.sin(rows / 7)


def blur(frames, **settings):
    return restore(frames, method="gaussian", **settings)


@pytest.fixture
def noise(rng):
    return rng.normal(0, 0.08, (5, *ROWS.shape))


def test_moving_neighbours_lower_the_error(noise):
    volume = noise + [tissue(*shift) for shift in ((-14, 3), (7, -4), (0, 0), (3, 5), (12, 0))]
    alone, together = (
        np.std((blur(volume, neighbours=n)[2] - blur(tissue()))[INSIDE]) for n in (0, 2)
    )
    assert together < 0.85 * alone


def test_a_lesion_in_one_slice_stays_there(noise):
    volume, lesion = noise + tissue(), np.hypot(ROWS - 80, COLUMNS - 90) < 5
    volume[2][lesion] -= 0.15
    shift = (blur(volume, neighbours=2) - blur(volume))[:, lesion].mean(axis=1)
    assert np.abs(shift).max() < 0.015


def test_unrelated_or_empty_neighbours_leave_no_ghost(noise):
    volume = noise[:3] + np.array([1 - tissue(), tissue(), tissue() * np.nan])
    together = blur(volume, neighbours=1)
    assert np.abs(together[1] - blur(volume)[1]).max() < 0.025
    assert np.isnan(together[2]).all()


def test_any_frames_of_a_stream_match_the_whole(noise):
    volume = (noise + tissue())[:, :48, :48]
    whole, scan = blur(volume, neighbours=1), blur(Scan(Stream.of(volume)), neighbours=1)
    np.testing.assert_array_equal(list(scan.frames.at([0, 4])), whole[[0, 4]])
    assert "neighbours=1" in scan.history
    np.testing.assert_array_equal(blur(volume[0], neighbours=2), blur(volume[0]))
    assert np.isfinite(blur(volume[:, :16, :17], neighbours=8)).all()
