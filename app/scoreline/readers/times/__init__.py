"""Times: reading them, the clocks of zones, and the periods that they fall in."""
