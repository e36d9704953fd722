"""Load against real servers on loopback. Each script prints its figures, and exits with 1 if a promise is broken."""
