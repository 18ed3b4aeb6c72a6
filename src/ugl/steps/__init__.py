"""One plain function per pipeline stage: paths and config in, files out."""
