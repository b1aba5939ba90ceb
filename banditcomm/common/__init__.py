"""What every part needs: checks of input, declared settings, safe files, limits and digests."""
