"""The prover, and its steps on the device."""
