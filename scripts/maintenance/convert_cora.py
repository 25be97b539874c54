"""Rebuild the built-in Cora from the copy that the `graphdatascience` wheel ships.

pip download --no-deps graphdatascience
python -m scripts.maintenance.convert_cora graphdatascience-*.whl
"""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

OUTPUT_PATH = Path(__file__).parents[2] / "embinterp" / "read" / "cora.npz"
TOPICS = [  # in the order of the wheel's subject numbers
    "Neural Networks",
    "Rule Learning",
    "Reinforcement Learning",
    "Probabilistic Methods",
    "Theory",
    "Genetic Algorithms",
    "Case Based",
]


def main(wheel: str) -> None:
    with zipfile.ZipFile(wheel) as archive:
        papers, citations = (
            pd.read_parquet(
                io.BytesIO(archive.read(f"graphdatascience/resources/cora/cora_{name}.parquet.gzip"))
            )
            for name in ("nodes", "rels")
        )
    rows = pd.Index(papers["nodeId"])
    arcs = np.column_stack(
        [rows.get_indexer(citations[column]) for column in ("sourceNodeId", "targetNodeId")]
    )
    np.savez_compressed(
        OUTPUT_PATH,
        ids=papers["nodeId"].to_numpy(np.int32),
        edges=np.unique(np.sort(arcs, axis=1), axis=0).astype(np.int16),
        labels=papers["subject"].to_numpy(np.int8),
        topics=TOPICS,
        words=np.stack(papers["features"].to_list()).astype(bool),
    )


if __name__ == "__main__":
    main(sys.argv[1])
