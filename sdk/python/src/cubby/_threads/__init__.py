"""The parts that are specific to blocking code. `cubby._asyncio` has the same names."""
