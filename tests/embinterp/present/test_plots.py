import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from embinterp.present.plot_data import get_plot_data


def test_importance_highlights_exactly_the_dimensions_clique(run):
    ax = Figure().subplots()

    assert run.plot_importance("d3", ax=ax) is ax

    _, highlighted = (artist for artist in ax.collections if isinstance(artist, LineCollection))
    endpoints = np.array(highlighted.get_segments()) @ [1, 1j]
    assert len(endpoints) == 45
    assert np.isin(endpoints, get_plot_data(run._analysis).points[10:20]).all()


def test_heatmap_shows_each_f1_under_its_names(run):
    ax, analysis = run.plot_heatmap(ax=Figure().subplots()), run._analysis

    columns = [analysis.get_column(label.get_text()) for label in ax.get_xticklabels()]
    rows = [analysis.get_community_index(label.get_text()) for label in ax.get_yticklabels()]
    assert sorted(columns) == list(range(7))
    np.testing.assert_array_equal(
        ax.collections[0].get_array(), analysis.get_matches().f1[np.ix_(rows, columns)]
    )
