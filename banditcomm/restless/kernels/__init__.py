"""The compiled half: worlds, episodes and learners, as bodies that the CPU and CUDA share."""
