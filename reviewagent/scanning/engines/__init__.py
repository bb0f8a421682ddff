"""The scanners, one to a module. `registry` lists them."""
