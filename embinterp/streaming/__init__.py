"""Partitioned Parquet data sets that are processed without loading them into memory."""
