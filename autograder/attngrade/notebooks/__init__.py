"""Reading notebooks, finding the answers in them, and building them from lessons."""
