"""Validation of settings."""

import pytest

import gnn_explain


def test_integer_setting_rejects_a_float():
    with pytest.raises(ValueError, match="steps must be"):
        gnn_explain.get_method("integrated_gradients", steps=2.5)
