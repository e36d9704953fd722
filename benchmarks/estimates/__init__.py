"""The estimates of admission, beside the CPU time and the peak memory that requests really take."""
