"""What a log says about a user as of a time: tokens, named features and counts."""
