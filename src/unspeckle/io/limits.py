"""How large a file's pixels may be. Readers check the header before they decode."""

import math
from collections.abc import Sequence

from unspeckle.core.errors import InputError

MAX_BYTES = 4 * 2**30


def check_size(shape: Sequence[int], itemsize: int) -> None:
    size = math.prod(map(int, shape)) * itemsize
    if size > MAX_BYTES:
        raise InputError(
            f"its header claims {size / 2**30:,.1f} GiB of pixels, over the limit of "
            f"{MAX_BYTES // 2**30} GiB; split it, or export it again if it is damaged."
        )
