"""The project under review: its interpreter, what is installed there, and copies to run it in."""
