import pytest
from matplotlib.text import Text

from embinterp.errors import EmbinterpError, SettingsError


@pytest.mark.parametrize(
    ("kind", "name", "header"),
    [("graph", "a.png", b"\x89PNG"), ("heatmap", "a.svg", b"<?xml"), ("importance", "a.PDF", b"%PDF")],
)
def test_names_remain_text_in_every_kind_and_format(hostile, tmp_path, kind, name, header):
    figure = hostile.plot(kind, tmp_path / name, dims=["d3", "d4"])

    assert (tmp_path / name).read_bytes().startswith(header)
    assert {"$\\nope{$", "\\x1b[2J[b]"} <= {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize(
    "options", [{"kind": "pie"}, {"path": "a.bmp"}, {"color": "red"}, {"dims": ["x0", "d0"]}]
)
def test_invalid_options_are_rejected(run, options):
    with pytest.raises(SettingsError, match="got"):
        run.plot(**options)


def test_input_dimension_figure_shows_the_encoders_weights(rotated, run):
    weights_ax = rotated.plot(dims="x1").axes[1]

    columns = [int(label.get_text()[1]) for label in weights_ax.get_yticklabels()]
    expected = rotated._analysis.encoder.decoder[columns, 1]
    assert sorted(columns) == list(range(6))
    assert [bar.get_width() for bar in weights_ax.patches] == pytest.approx(expected, abs=1e-6)
    with pytest.raises(EmbinterpError, match="encoder"):
        run.plot(dims="x1")


def test_overview_of_a_rotation_run_selects_named_dimensions(rotated):
    labels = [ax.get_xlabel().split(" · ")[0] for ax in rotated.plot(color="dimension").axes]
    assert sorted(label for label in labels if label[1:].isdigit() and label[0] == "d") == [
        "d0",
        "d1",
        "d2",
        "d3",
    ]
