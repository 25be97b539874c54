"""Writers of vector and graph files for other tools."""
