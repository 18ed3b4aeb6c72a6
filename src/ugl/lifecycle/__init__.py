"""What a log says about a user as of a time: tokens and the named profile."""
