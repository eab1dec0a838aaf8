"""One module per chapter, declaring its exercises. Nothing here gives an answer away."""
