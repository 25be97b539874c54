from dataclasses import fields

import pytest

from embinterp import EmbinterpError, Settings
from embinterp.core.settings import AutoencoderOptions, RuntimeOptions, WalkOptions


def test_the_typed_options_are_the_fields_of_settings():
    names = [
        name
        for options in (AutoencoderOptions, WalkOptions, RuntimeOptions)
        for name in options.__annotations__
    ]
    assert names == [spec.name for spec in fields(Settings)]


@pytest.mark.parametrize(("name", "value"), [("dims", 1), ("resolution", 0), ("seed", None), ("window", 2.5)])
def test_an_invalid_value_is_rejected_by_name(name, value):
    with pytest.raises(EmbinterpError, match=f"{name} must be .*, got {value}"):
        Settings(**{name: value})
