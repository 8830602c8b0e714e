"""Small bases on the device, for `prepare` and `lll` under `jit` and `vmap`. Each takes a warp."""
