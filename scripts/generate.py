"""Rewrites the files that derive from declarations: `make generated`."""

from pathlib import Path

from scoreline.server.main import app
from scoreline.server.openapi.document import specification
from scripts import operations
from scripts.reference import reference
from scripts.signatures import stub

ROOT = Path(__file__).resolve().parent.parent


def generated() -> dict[Path, str]:
    return {
        ROOT / "openapi" / "openapi.json": specification(app),
        ROOT / "docs" / "reference" / "metrics.md": reference(),
        ROOT / "app" / "scoreline" / "signatures.pyi": stub(),
        operations.PAGE: operations.current_page(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
