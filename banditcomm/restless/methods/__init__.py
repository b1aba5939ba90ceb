"""What arms do between rounds of training: whom they listen to, and what they plan on."""
