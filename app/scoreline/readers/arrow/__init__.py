"""Arrow and Parquet: the formats whose columns come with types."""
