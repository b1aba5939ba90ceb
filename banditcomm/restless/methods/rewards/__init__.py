"""From arms' tables of observed rewards, scaled to [0, 1], to estimates of their true rewards."""
