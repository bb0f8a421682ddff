"""Read, Write, Edit, Glob and Bash. Each reaches the files only through the workbench."""
