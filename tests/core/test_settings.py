from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest

from unspeckle import InputError
from unspeckle.core.settings import Range, as_builtins, from_table


@dataclass(frozen=True)
class Inner:
    count: Annotated[int, Range(1, 9)]
    share: Annotated[float, Range(0, 1)] = 0.5

    def __post_init__(self):
        if self.count == 7:
            raise InputError("seven is refused.")


@dataclass(frozen=True)
class Outer:
    first: Inner = field(default_factory=lambda: Inner(1))
    others: tuple[Inner, ...] = ()
    pair: tuple[Annotated[float, Range(0, 2)], Annotated[float, Range(0, 2)]] | None = None
    kind: Literal["a", "b"] = "a"
    folder: Path | None = None


def test_numpy_values_paths_and_lists_are_converted_and_defaults_written_out():
    table = {"first": {"count": np.int16(3)}, "pair": np.array([1, 2]), "folder": Path("x")}
    made = from_table(Outer, table)
    assert made == Outer(Inner(3), (), (1.0, 2.0), "a", Path("x"))
    assert as_builtins(made)["first"] == {"count": 3, "share": 0.5}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"frist": {}}, "setting 'frist' is unknown; known: first, others"),
        ({"others": [{"count": 1, "shar": 1}]}, "setting 'shar' is unknown; known: count, share"),
        ({"first": {}}, "setting 'count' is missing"),
        ({"first": 3}, "first must be a table, not 3"),
        ({"first": {"count": 2.5}}, "first.count must be a whole number, not 2.5"),
        ({"first": {"count": True}}, "first.count must be a whole number, not True"),
        ({"others": [{"count": 10}]}, "others.count must be from 1 to 9, not 10"),
        ({"first": {"count": 1, "share": float("nan")}}, "share must be from 0 to 1, not nan"),
        ({"first": {"count": 7}}, "^seven is refused"),
        ({"pair": [1]}, "pair must be a list of 2"),
        ({"pair": [1, "2"]}, "pair must be a number, not '2'"),
        ({"kind": "c"}, "kind 'c' is unknown; choose a, b"),
        ({"folder": 3}, "folder must be a path, not 3"),
    ],
)
def test_each_mistake_names_its_setting(table, message):
    with pytest.raises(InputError, match=message):
        from_table(Outer, table)
