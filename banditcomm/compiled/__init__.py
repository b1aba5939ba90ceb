"""What kernels are made of: compiler options, the cache, random numbers and vectors."""
