"""Types, memory, threads, random numbers and vector code."""
