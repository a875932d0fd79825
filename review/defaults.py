"""What a review may spend and try, unless its caller says otherwise."""

from typing import Final

from review.finding import Severity

MOST_USD: Final = 5.0
PROOF_SEVERITY: Final[Severity] = "medium"
MOST_PROOFS: Final = 5
