"""A fitted model, and all that follows from it whichever engine made it."""
