"""The launchers, in the form that runs anywhere: threads, warps and tiles, one after another."""
