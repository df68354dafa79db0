"""One file-to-file function for each rule of the workflow."""
