"""An independent answer for each classification metric."""

from tests.classification.oracles import calibration, decisions, standard

ORACLES = standard.ORACLES
__all__ = ["ORACLES", "calibration", "decisions"]
