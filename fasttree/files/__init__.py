"""CSV, Parquet, Excel and ARFF files as Arrow tables."""
