"""The slices that a search found, each with its interval, beside the value on all the rows."""

from dataclasses import replace

from scoreline.core.inference.search.search import Findings
from scoreline.writers.findings import description
from scoreline.writers.plots.framing import empty_panel
from scoreline.writers.plots.gallery import SLICES
from scoreline.writers.plots.look import Look
from scoreline.writers.plots.scene import Figure, Scene, View
from scoreline.writers.plots.words import Phrase, heading

NONE_FOUND = "No slice is clearly weaker than the other rows."


def weak_slices(findings: Findings, look: Look) -> tuple[Figure, Scene]:
    scene = Scene.of({None: findings.evaluation}, look)
    title = f"Where {heading(scene.scorer.key)} is worst"
    if not findings.slices:
        return Figure(title, [empty_panel(NONE_FOUND, look.size(400, 120), look)]), scene
    views = [View(None, {"slice": Phrase(description(each.where))}, each.n, [each.result]) for each in findings.slices]
    scene = replace(scene, slices=views)
    return replace(SLICES.draw(scene), title=title), scene
