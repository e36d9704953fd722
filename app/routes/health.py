"""What an orchestrator and a monitor ask."""

from fastapi import APIRouter

router = APIRouter(tags=["operations"])


@router.get("/healthz", operation_id="health")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}
