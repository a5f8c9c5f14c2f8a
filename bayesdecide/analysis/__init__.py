"""What a fitted model says of its features: canonical scores, boundaries, classical tables and checks."""
