"""The rounds of a proof after its commitments: challenges, the DEEP quotient and FRI."""
