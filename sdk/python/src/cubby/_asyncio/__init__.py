"""The parts that are specific to asyncio. `cubby._threads` has the same names."""
