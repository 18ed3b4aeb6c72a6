"""One thin KFP component per stage."""
