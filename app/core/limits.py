"""The fixed limits on what one request may ask for."""

from dataclasses import dataclass

from app.core.errors import Invalid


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
ENTRIES = Limit(200, "entries in one request", "Split the request.")
GROUPS = Limit(20_000, "groups", "Group by fewer columns, or cut numbers and times with buckets.")
REPLY_VALUES = Limit(5_000_000, "values in a reply", "Ask for fewer classes, groups, entries or points.")
