"""Maps between resolutions, and homotopies: all are lifted by the one sweep in `chain`."""
