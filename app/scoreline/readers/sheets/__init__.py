"""CSV and xlsx: grids of cells whose header, types and notation must be worked out."""
