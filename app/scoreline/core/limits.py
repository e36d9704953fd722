"""The fixed limits on what one request may ask for."""

from dataclasses import dataclass

from scoreline.core.errors import Invalid


@dataclass(frozen=True)
class Limit:
    most: int
    what: str
    way_out: str

    def check(self, amount: float, field: str | None = None) -> None:
        if amount > self.most:
            detail = f"The limit is {self.most:,} {self.what}, and this request has {amount:,.0f}. {self.way_out}"
            raise Invalid("limit_exceeded", detail, field)


CLASSES = Limit(1_000_000, "classes", "Check that the column holds classes and not row ids.")
CLASS_PAIRS = Limit(10_000_000, "pairs of classes", "Score each class against the rest, with multi_class ovr.")
BINS = Limit(1_000_000, "bins over all classes", "Lower n_bins.")
TOP_ITEMS = Limit(10_000_000, "top items over all users", "Lower k.")
OUTPUTS = Limit(100_000, "outputs", "Check that each inner list is one row.")
METRICS = Limit(200, "metrics in one request", "Split the request.")
EXPRESSION_LENGTH = Limit(1_000, "characters in a formula or an expression", "Give its parts names with derive.")
EXPRESSION_DEPTH = Limit(50, "levels in a formula or an expression", "Give its parts names with derive.")
DERIVED_COLUMNS = Limit(100, "derived columns", "Add them to the table.")
REPEATED_ROWS = Limit(50_000_000, "repeated rows for a function", "Give it a parameter called sample_weight.")
GROUPS = Limit(1_000_000, "groups", "Group by fewer columns, or cut numbers and times with buckets.")
GROUP_VALUES = Limit(50_000_000, "values over all groups", "Ask for fewer classes, groups or metrics.")
SEARCHED_COLUMNS = Limit(200, "columns in a search", "Name the ones that matter in over.")
RESAMPLES = Limit(100_000, "resamples", "A thousand are enough at the level 0.95.")
MODELS = Limit(50, "models in one comparison", "Compare the best few, or check that model_by names the models.")
PERMUTATIONS = Limit(1_000_000, "permutations", "10,000 resolve a p-value near 0.05 to within 0.005.")
REPLY_VALUES = Limit(5_000_000, "values in a reply", "Ask for fewer classes, groups, metrics or points.")
NESTED_VALUES = Limit(
    5_000_000, "values in nested JSON", "Ask for a table, with format arrow, parquet, csv or rows, or for fewer groups."
)
TEXT_VALUES = Limit(5_000_000, "values in aligned text", "Ask for format csv, or for fewer groups.")
SERIES = Limit(10_000, "series for Prometheus", "Ask for fewer groups, classes or metrics.")
COLUMN_BYTES = Limit(2_000_000_000, "bytes in one column of a reply", "Use shorter keys and labels, or fewer groups.")
GATHERED_VALUES = Limit(50_000_000, "values gathered from a source", "Leave that out, or name fewer files.")
FILES = Limit(200_000, "files in a source", "Name fewer, or join small files.")
TABLE_COLUMNS = Limit(100_000, "columns in a table", "Check the file's line ends, or send a matrix as a list column.")
PARTS = Limit(200, "parts in a multipart body", "Put the options in one JSON part called request.")
JSON_CONTAINERS = Limit(5_000_000, "JSON arrays and objects outside columns and rows", "Send the data as a table.")
JSON_VALUES = Limit(20_000_000, "JSON values outside columns and rows", "Send the data as a table.")
PLOT_MARKS = Limit(50_000, "points or cells in a picture", "Lower max_points, or draw fewer classes or groups.")
PLOT_SERIES = Limit(1_010, "lines in a picture", "Draw fewer classes, groups or models.")
PLOT_ROWS = Limit(300, "slices in a picture that is not over time", "Group by fewer columns, or use buckets.")
PLOT_CLASSES = Limit(150, "classes in a picture of a matrix", "Choose some with labels.")
PLOT_PANELS = Limit(30, "panels in a picture", "Draw fewer groups or models.")
PLOT_PIXELS = Limit(25_000_000, "pixels in a PNG", "Lower zoom, width or height, or ask for SVG.")
