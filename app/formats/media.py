"""The formats that a body may have, by media type and by file name."""

from enum import Enum


class Format(Enum):
    JSON = "JSON"
    JSON_LINES = "JSON Lines"
    DELIMITED = "CSV"
    PARQUET = "Parquet"
    ARROW = "Arrow"
    XLSX = "xlsx"


TABLE_MEDIA_TYPES = {
    "text/csv": Format.DELIMITED,
    "text/tab-separated-values": Format.DELIMITED,
    "application/x-ndjson": Format.JSON_LINES,
    "application/vnd.apache.parquet": Format.PARQUET,
    "application/vnd.apache.arrow.stream": Format.ARROW,
    "application/vnd.apache.arrow.file": Format.ARROW,
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": Format.XLSX,
}
"""The documented types of a body that is one table. JSON and multipart/form-data are accepted too."""
