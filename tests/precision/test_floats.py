import math
import struct
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simkit import SimkitError, precision


@pytest.mark.parametrize(("at_m", "gap_m"), [(1e3, 2**-14), (500e3, 0.03125), (6_371e3, 0.5)])
def test_float32_spacing_at_known_distances(at_m, gap_m):
    assert precision.inspect(at_m, "float32").spacing == precision.spacing(at_m) == gap_m


def test_the_error_is_against_the_decimal_that_was_typed():
    seen = precision.inspect(131071.01, "float32")
    assert seen.stored == 131071.0078125
    assert seen.error == float(Fraction("131071.0078125") - Fraction("131071.01"))
    assert seen.neighbours == (131071.0, 131071.015625)


@given(
    st.floats(-6e4, 6e4), st.sampled_from([("float16", "e"), ("float32", "f"), ("float64", "d")])
)
def test_bits_and_value_agree_with_struct(x, kind):
    dtype, code = kind
    packed, seen = struct.pack(f">{code}", x), precision.inspect(x, dtype)
    assert "".join(seen.bits) == "".join(f"{byte:08b}" for byte in packed)
    assert seen.stored == struct.unpack(f">{code}", packed)[0]
    assert abs(seen.error) <= seen.spacing / 2 or seen.error == 5e-324


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (-0.0, "zero"),
        (1e-42, "subnormal"),
        (1e39, "infinity"),
        (-math.inf, "infinity"),
        (math.nan, "NaN"),
    ],
)
def test_special_values_are_named_and_shown(x, kind):
    seen = precision.inspect(x)
    assert seen.kind == kind and kind in seen._repr_html_() and kind in repr(seen)


def test_the_spacing_plot_has_each_type_and_landmarks():
    ax = precision.plot_spacing(500e3)
    line = next(line for line in ax.lines if line.get_label() == "float32")
    assert np.array_equal(line.get_ydata(), np.spacing(np.float32(line.get_xdata())))
    assert "Earth's radius" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("arguments", [("many",), ([1, 2],), (1.0, "int32"), (None,)])
def test_what_is_no_float_is_refused(arguments):
    with pytest.raises(SimkitError):
        precision.inspect(*arguments)
