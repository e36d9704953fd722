"""Speed, memory and coverage measurements. `python -m benchmarks --help` lists the timed ones."""
