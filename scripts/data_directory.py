"""The `--data-directory` option of the scripts. data/README.md describes the directory's layout."""

import argparse
import os
from pathlib import Path

PUBLISHED_GRAPHS = {
    "email": ("email_eu_core/edges.txt", "email_eu_core/labels.txt"),
    "lastfm": ("lastfm_asia/edges.csv", "lastfm_asia/labels.csv"),
    "pubmed": ("pubmed/edges.txt", "pubmed/labels.txt"),
    "blogcatalog": ("blogcatalog/bc_adjlist.txt.gz", "blogcatalog/bc_labels.txt"),
    "ppi": ("ppi/node2vec_PPI.edgelist", "ppi/node2vec_PPI_labels.txt"),
}
"""The edge file and the label file of each labeled graph, relative to the data directory."""


def add_data_directory_option(parser: argparse.ArgumentParser) -> None:
    """Add `--data-directory`, which is required unless the environment variable `EMBINTERP_DATA` is set."""
    default = os.environ.get("EMBINTERP_DATA")
    parser.add_argument(
        "--data-directory",
        type=Path,
        default=default,
        required=default is None,
        help="the directory of the public data sets (default: $EMBINTERP_DATA)",
    )
